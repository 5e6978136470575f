/** How Radar words and colours what it knows of a flight. */
import type { Aircraft } from "../live/aircraft";
import { colours } from "../styles/theme";
import { level, shortClock } from "../ui/format";

const LEVEL_FT_A_MINUTE = 300;

/** Hundreds of feet. */
export function flightLevel({ altitude, onground }: Aircraft): string {
  if (onground) return "GND";
  return altitude === null ? "---" : level(altitude);
}

export function trend({ vertical_rate: rate, onground }: Aircraft): string {
  if (onground || rate === null || Math.abs(rate) < LEVEL_FT_A_MINUTE) return "";
  return rate > 0 ? "↑" : "↓";
}

export const toneOf = (kind: string) => (kind === "emergency" ? "bad" : "warn");

export function colourOf({ alert, onground }: Aircraft): string {
  if (alert) return colours[toneOf(alert)];
  return onground ? colours.faint : colours.good;
}

export function countdown(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

/** To the minute, since the seconds of a forecast landing would only flicker. */
export const landingTime = (ms: number) => shortClock(ms + 30_000);
export const landingWait = (ms: number) => (ms < 30_000 ? "now" : `${Math.round(ms / 60_000)} min`);

const SEARCHED = [
  "callsign",
  "flight_id",
  "registration",
  "icao24",
  "typecode",
  "squawk",
  "origin",
  "destination",
  "landing_airport",
] as const;

/** Every word of the search must occur in one of the flight's names or codes. */
export function matcher(search: string): (aircraft: Aircraft) => boolean {
  const words = search.toUpperCase().split(/\s+/).filter(Boolean);
  return (aircraft) =>
    words.every((word) => SEARCHED.some((name) => aircraft[name]?.toUpperCase().includes(word)));
}
