import { scaleLinear, scaleLog, scaleUtc } from "d3-scale";
import { clock, shortClock } from "../ui/format";

export interface Axis {
  /** The axis title, with its unit. */
  label?: string;
  /** `time` takes milliseconds and shows UTC. */
  kind?: "linear" | "log" | "time";
  /** Each end defaults to the data's. */
  min?: number;
  max?: number;
  /** Ticks at whole numbers only. */
  whole?: boolean;
  format?: (value: number) => string;
}

const plain = new Intl.NumberFormat("en", {
  maximumFractionDigits: 3,
  maximumSignificantDigits: 3,
  roundingPriority: "morePrecision",
});
const short = (value: number) =>
  plain.format(Math.abs(value) >= 100 ? Math.round(value) : +value.toPrecision(3));

export const drawable = (axis: Axis, value: number | null | undefined): value is number =>
  value != null && Number.isFinite(value) && (axis.kind !== "log" || value > 0);

/** The scale of an axis from 0 to 1, with about `count` ticks. `rounded` widens it to round ends. */
export function scaleOf(axis: Axis, values: readonly (number | null)[], count: number, rounded: boolean) {
  const known = values.filter((value) => drawable(axis, value));
  let low = axis.min ?? (known.length ? known.reduce((a, b) => Math.min(a, b)) : 1);
  let high = axis.max ?? known.reduce((a, b) => Math.max(a, b), low);
  if (high <= low) high = axis.kind === "log" ? low * 10 : low + 1;
  const scale = (axis.kind === "log" ? scaleLog() : scaleLinear()).domain([low, high]);
  if (rounded && axis.kind !== "log") {
    const [niceLow = low, niceHigh = high] = scale.nice(count).domain();
    [low, high] = [axis.min ?? niceLow, axis.max ?? niceHigh];
    scale.domain([low, high]);
  }
  const format = axis.format ?? (axis.kind === "time" ? clock : short);
  if (axis.kind === "time") {
    const ticks = scaleUtc([low, high], [0, 1]).ticks(count).map(Number);
    const tickFormat = axis.format ?? (ticks.every((tick) => tick % 60_000 === 0) ? shortClock : clock);
    return { scale, ticks, format, tickFormat };
  }
  // A log scale marks the ticks that have no room by formatting them as nothing.
  const hasRoom = scale.tickFormat(count, "g");
  const ticks = scale.ticks(count).filter((tick) => hasRoom(tick) && (!axis.whole || Number.isInteger(tick)));
  return { scale, ticks, format, tickFormat: format };
}
