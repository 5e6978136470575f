/** A what-if as the user builds it. It lives in this page only. */
import type { Schemas } from "../api/client";
import type { Measure } from "./board";

export type Reservation = Schemas["Reservation"];
export type Change = Schemas["Scenario"];

export interface Merge {
  sectors: string[];
  capacity: Partial<Record<Measure, number>>;
}

export interface Scenario {
  merges: Merge[];
  reserved: Reservation[];
  /** Areas whose reservations on the server are switched off. */
  freed: string[];
  detour: boolean;
}

export const NO_SCENARIO: Scenario = { merges: [], reserved: [], freed: [], detour: true };

export const positionName = (merge: Merge) => merge.sectors.join("+");

export function withMerged(scenario: Scenario, sectors: string[]): Scenario {
  const others = scenario.merges.filter((merge) => !merge.sectors.some((name) => sectors.includes(name)));
  return { ...scenario, merges: [...others, { sectors: sectors.toSorted(), capacity: {} }] };
}

/** The reservations that hold in the scenario. */
export const reservationsIn = (scenario: Scenario, standing: Reservation[]) => [
  ...standing.filter((row) => !scenario.freed.includes(row.area)),
  ...scenario.reserved,
];

/** What the server is asked to try, or null for nothing. */
export function changeOf(scenario: Scenario, standing: Reservation[]): Change | null {
  const { merges, reserved, freed, detour } = scenario;
  if (!merges.length && !reserved.length && !freed.length) return null;
  // The rows of an area are replaced together, so its standing ones are sent too.
  const isTouched = (row: Reservation) => reserved.some(({ area }) => area === row.area);
  return {
    merge: merges.map((merge) => merge.sectors),
    capacities: merges
      .filter(({ capacity }) => Object.values(capacity).some((value) => value !== undefined))
      .map((merge) => ({ sector: positionName(merge), ...merge.capacity })),
    reservations: reservationsIn(scenario, standing).filter(isTouched),
    free: freed,
    detour,
  };
}
