import type { Schemas } from "../api/client";
import { number } from "../ui/format";

export type Kind = Schemas["AnomalyKind"];
export type Result = Schemas["SimulationResult"];

/** The server picks the flight and the onset that are left out. */
export interface Settings {
  anomaly: string;
  strength: number;
  side: number;
  flight_id?: string;
  at_ms?: number;
}

/** A kind at the last strength on its bench. */
export const benchSetting = (kind: Kind) => ({ anomaly: kind.name, strength: kind.benched.at(-1)! });

const SPARSE_S = 25;

/** The mean time between the flown fixes after the onset. */
export const stepS = ({ flown, lasts_s, onset_ms }: Result) =>
  lasts_s / flown.track.time_ms.filter((ms) => ms > onset_ms).length;
export const isSparse = (result: Result) => stepS(result) > SPARSE_S;

const UNITS: Record<string, string> = { deg: "°", "deg/s": "°/s", "%": "%", x: "×" };

export const strengthText = (kind: Kind, strength: number) =>
  number(strength, Number.isInteger(strength) ? 0 : 1) + (UNITS[kind.unit] ?? ` ${kind.unit}`);

export const flightName = (flight: Schemas["Candidate"]) => flight.callsign ?? flight.flight_id;
