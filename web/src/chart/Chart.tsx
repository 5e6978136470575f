import { area, curveLinear, curveStepAfter, line } from "d3-shape";
import { type KeyboardEvent, type MouseEvent, useId, useLayoutEffect, useRef, useState } from "react";
import { colours, seriesColours } from "../styles/theme";
import { clamp } from "../ui/clamp";
import { UNKNOWN } from "../ui/format";
import "./chart.css";
import { type Axis, drawable, scaleOf } from "./scales";

type Values = readonly (number | null)[];

export interface Series {
  name: string;
  /** In rising order. */
  x: readonly number[];
  /** A null breaks the line. */
  y: Values;
  /** A band round the line. */
  low?: Values;
  high?: Values;
  colour?: string;
  /** Holds each value until the next x. */
  step?: boolean;
  dashed?: boolean;
  dots?: boolean;
}

/** A labelled line across the chart. */
export interface Rule {
  value: number;
  label: string;
  colour?: string;
}

export interface ChartProps {
  /** What the chart shows, for screen readers. */
  label: string;
  series: readonly Series[];
  x?: Axis;
  y?: Axis;
  /** Level lines, such as a threshold or a capacity. */
  thresholds?: readonly Rule[];
  /** Upright lines, such as now. */
  markers?: readonly Rule[];
  /** Shaded stretches of x. */
  spans?: readonly { from: number; to: number; colour?: string }[];
  height?: number;
  /** The least room for the y axis, in characters, to line charts up. */
  gutter?: number;
  /** Called with the cursor's x on a click or Enter. */
  onPick?: (x: number) => void;
}

const CHARACTER = 6.4;

function nearest(values: readonly number[], target: number): number {
  let best = 0;
  values.forEach((value, i) => Math.abs(value - target) < Math.abs(values[best]! - target) && (best = i));
  return best;
}

/** The index of a series' point under the cursor, if the series reaches there. */
function indexAt({ x, step }: Series, cursor: number | null): number | undefined {
  if (cursor === null || !x.length || cursor < x[0]! || cursor > x.at(-1)!) return undefined;
  return step ? x.findLastIndex((value) => value <= cursor) : nearest(x, cursor);
}

function useWidth() {
  const ref = useRef<HTMLElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry!.contentRect.width));
    observer.observe(ref.current!);
    return () => observer.disconnect();
  }, []);
  return [ref, width] as const;
}

/** Lines, steps and bands. The pointer or the arrow keys move a cursor, whose values show in the legend. */
export function Chart(props: ChartProps) {
  const {
    label,
    x = {},
    y = {},
    thresholds = [],
    markers = [],
    spans = [],
    height = 200,
    gutter = 2,
    onPick,
  } = props;
  const series = props.series.map((one, i) => ({
    ...one,
    colour: one.colour ?? seriesColours[i % seriesColours.length],
  }));
  const [ref, width] = useWidth();
  const [cursor, setCursor] = useState<number | null>(null);
  const clip = useId();

  const stops = [...new Set(series.flatMap((one) => one.x))]
    .filter((value) => drawable(x, value))
    .sort((a, b) => a - b);
  const levels = series.flatMap((one) => [...one.y, ...(one.low ?? []), ...(one.high ?? [])]);
  const [top, bottom] = [y.label ? 22 : 8, height - (x.label ? 36 : 20)];
  const up = scaleOf(
    y,
    [...levels, ...thresholds.map((rule) => rule.value)],
    Math.max(2, (bottom - top) / 30),
    true,
  );
  const left = 10 + CHARACTER * Math.max(gutter, ...up.ticks.map((tick) => up.tickFormat(tick).length));
  const right = Math.max(left + 1, width - 16);
  const across = scaleOf(x, stops, Math.max(2, (right - left) / 85), false);
  const toX = across.scale.range([left, right]);
  const toY = up.scale.range([bottom, top]);
  const inSight = (value: number) => toX(value) >= left - 0.5 && toX(value) <= right + 0.5;
  const reachable = stops.filter(inSight);

  const under = (event: MouseEvent) =>
    reachable[
      nearest(reachable, toX.invert(event.clientX - event.currentTarget.getBoundingClientRect().left))
    ] ?? null;

  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Enter" && cursor !== null) return onPick?.(cursor);
    const at = cursor === null ? -1 : nearest(reachable, cursor);
    const stride = Math.ceil(reachable.length / (event.shiftKey ? 10 : 100));
    const to = { ArrowLeft: at - stride, ArrowRight: at + stride, Home: 0, End: Infinity }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    setCursor(reachable[clamp(to, 0, reachable.length - 1)] ?? null);
  }

  function shapes(one: (typeof series)[number], key: number) {
    const curve = one.step ? curveStepAfter : curveLinear;
    const known = (i: number, ...columns: Values[]) =>
      drawable(x, one.x[i]) && columns.every((column) => drawable(y, column[i]));
    const { low, high } = one;
    const path = line<number>(toX, (_, i) => toY(one.y[i]!)).defined((_, i) => known(i, one.y));
    const band =
      low &&
      high &&
      area<number>(
        toX,
        (_, i) => toY(low[i]!),
        (_, i) => toY(high[i]!),
      ).defined((_, i) => known(i, low, high));
    const picked = indexAt(one, cursor);
    return (
      <g key={key} color={one.colour}>
        {band && <path className="chart-band" d={band.curve(curve)(one.x) ?? ""} />}
        <path
          className="chart-line"
          d={path.curve(curve)(one.x) ?? ""}
          strokeDasharray={one.dashed ? "5 4" : undefined}
        />
        {one.x.map(
          (value, i) =>
            (one.dots || i === picked) &&
            known(i, one.y) && (
              <circle
                key={i}
                cx={toX(value)}
                cy={toY(one.y[i]!)}
                r={i === picked ? 3.5 : 2.5}
                fill="currentColor"
              />
            ),
        )}
      </g>
    );
  }

  function reading(one: Series): string {
    const i = indexAt(one, cursor);
    const [value, low, high] = [one.y, one.low, one.high].map((column) =>
      i === undefined ? null : column?.[i],
    );
    if (value == null) return UNKNOWN;
    return up.format(value) + (low != null && high != null ? ` (${up.format(low)}–${up.format(high)})` : "");
  }

  return (
    <figure className="chart" ref={ref}>
      <svg
        width={width}
        height={height}
        role="img"
        aria-label={label}
        aria-description="The left and right arrow keys read the values."
        tabIndex={0}
        onPointerMove={(event) => setCursor(under(event))}
        onPointerLeave={() => setCursor(null)}
        onClick={(event) => reachable.length && onPick?.(under(event)!)}
        onBlur={() => setCursor(null)}
        onKeyDown={onKeyDown}
      >
        <clipPath id={clip}>
          <rect x={left - 4} y={top - 4} width={right - left + 8} height={bottom - top + 8} />
        </clipPath>
        {up.ticks.map((tick) => (
          <g key={tick} transform={`translate(0 ${toY(tick)})`}>
            <line className="chart-grid" x1={left} x2={right} />
            <text x={left - 6} dy="0.32em" textAnchor="end">
              {up.tickFormat(tick)}
            </text>
          </g>
        ))}
        {across.ticks.map((tick) => (
          <g key={tick} transform={`translate(${toX(tick)} ${bottom})`}>
            <line className="chart-axis" y2={4} />
            <text y={16} textAnchor="middle">
              {across.tickFormat(tick)}
            </text>
          </g>
        ))}
        <line className="chart-axis" x1={left} x2={right} y1={bottom} y2={bottom} />
        <text className="chart-title" y={11}>
          {y.label}
        </text>
        <text className="chart-title" x={(left + right) / 2} y={height - 4} textAnchor="middle">
          {x.label}
        </text>
        <g clipPath={`url(#${clip})`}>
          {spans.map(({ from, to, colour = colours.bad }, i) => (
            <rect
              key={i}
              className="chart-band"
              color={colour}
              x={toX(from)}
              y={top}
              width={Math.max(1, toX(to) - toX(from))}
              height={bottom - top}
            />
          ))}
          {series.map(shapes)}
        </g>
        {markers
          .filter((rule) => inSight(rule.value))
          .map(({ value, label, colour = colours.muted }, i) => {
            const flipped = toX(value) + 5 + CHARACTER * label.length > width;
            return (
              <g key={i} className="chart-rule" color={colour} transform={`translate(${toX(value)} 0)`}>
                <line y1={top} y2={bottom} />
                <text x={flipped ? -5 : 5} y={top + 9 + 13 * i} textAnchor={flipped ? "end" : "start"}>
                  {label}
                </text>
              </g>
            );
          })}
        {thresholds.map(({ value, label, colour = colours.warn }, i) => (
          <g key={i} className="chart-rule" color={colour} transform={`translate(0 ${toY(value)})`}>
            <line x1={left} x2={right} />
            <text x={left + 4} y={toY(value) < top + 12 ? 13 : -5}>
              {label}
            </text>
          </g>
        ))}
        {cursor !== null && (
          <line className="chart-axis" x1={toX(cursor)} x2={toX(cursor)} y1={top} y2={bottom} />
        )}
      </svg>
      <figcaption aria-live={cursor === null ? "off" : "polite"}>
        {series.map((one, i) => (
          <span key={i}>
            <i style={{ borderColor: one.colour, borderTopStyle: one.dashed ? "dashed" : "solid" }} />
            {one.name} {cursor !== null && <b>{reading(one)}</b>}
          </span>
        ))}
        {cursor !== null && (
          <span>
            at <b>{across.format(cursor)}</b>
          </span>
        )}
      </figcaption>
    </figure>
  );
}
