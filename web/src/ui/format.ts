/** Numbers and times as the console writes them. Times are UTC, from milliseconds or ISO text. */
type Time = number | string;
type Maybe = number | null | undefined;

export const UNKNOWN = "–";

export const milliseconds = (time: Time) => new Date(time).getTime();
export const iso = (time: Time) => new Date(time).toISOString();
export const date = (time: Time) => iso(time).slice(0, 10);
export const clock = (time: Time) => iso(time).slice(11, 19);
export const shortClock = (time: Time) => clock(time).slice(0, 5);

const formats: Intl.NumberFormat[] = [];

export function number(value: Maybe, digits = 0): string {
  formats[digits] ??= new Intl.NumberFormat("en", {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
    signDisplay: "negative",
  });
  return value == null ? UNKNOWN : formats[digits].format(value);
}

export const withUnit = (value: Maybe, unit: string, digits = 0) =>
  value == null ? UNKNOWN : `${number(value, digits)} ${unit}`;
export const percent = (share: Maybe, digits = 0) =>
  share == null ? UNKNOWN : `${number(100 * share, digits)}%`;

/** Hundreds of feet, in three digits. */
export const level = (feet: Maybe) =>
  feet == null ? UNKNOWN : String(Math.max(0, Math.round(feet / 100))).padStart(3, "0");

export function duration(seconds: number): string {
  if (Math.abs(seconds) < 90) return `${number(seconds)} s`;
  return Math.abs(seconds) < 5400 ? `${number(seconds / 60)} min` : `${number(seconds / 3600, 1)} h`;
}

/** `go_around` becomes "Go around". */
export const sentence = (name: string) => name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
