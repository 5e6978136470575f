import type { Schemas } from "../api/client";
import type { Picture } from "./stream";

type Columns = Schemas["Aircraft"];

export type Aircraft = { [Name in keyof Columns]: Columns[Name][number] };

const known = new WeakMap<Picture, Map<string, Aircraft>>();
const NONE = new Map<string, Aircraft>();

/** A picture's aircraft as rows, by flight. */
export function aircraftOf(picture: Picture | null): ReadonlyMap<string, Aircraft> {
  if (!picture) return NONE;
  let rows = known.get(picture);
  if (!rows) {
    const columns = Object.entries(picture.aircraft);
    const row = (i: number) => {
      const fields: Record<string, unknown> = {};
      for (const [name, values] of columns) fields[name] = values[i];
      return fields as Aircraft;
    };
    rows = new Map(picture.aircraft.flight_id.map((id, i) => [id, row(i)]));
    known.set(picture, rows);
  }
  return rows;
}

export const nameOf = (aircraft: Aircraft): string =>
  aircraft.callsign || aircraft.registration || aircraft.icao24?.toUpperCase() || aircraft.flight_id;
