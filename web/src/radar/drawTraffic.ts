/** Symbols, trails, vectors, data blocks and close pairs. */
import type { Schemas } from "../api/client";
import { overlap, type Rect } from "../map/labels";
import { type Position, shortWay, type View } from "../map/view";
import { colours, faded, monoFont } from "../styles/theme";
import { clamp } from "../ui/clamp";
import { percent } from "../ui/format";
import type { Target } from "./targets";
import { colourOf } from "./words";

type Context = CanvasRenderingContext2D;

/** A target at its place on the screen in this frame. */
export interface Plot {
  id: string;
  target: Target;
  x: number;
  y: number;
  isSelected: boolean;
  isDimmed: boolean;
}

const FONT_PX = 11;
const CHARACTER = 0.6 * FONT_PX;
const LINE = 12;
const PADDING = 3;
/** The pixels of scope that each aircraft needs. With fewer, trails and vectors would only be a smear. */
const ROOM_FOR = { largeSymbols: 2000, lines: 300 };
const TRAIL_STEP_S = 15;
const FONT = monoFont(FONT_PX);
const BACKDROP = faded(colours.land, 0.72);

const inkOf = ({ target, isSelected }: Plot) =>
  isSelected && !target.aircraft.alert ? colours.accent : colourOf(target.aircraft);

export const blockSize = (text: string[]) => ({
  width: CHARACTER * Math.max(...text.map((line) => line.length)) + 2 * PADDING,
  height: LINE * text.length + PADDING,
});

/** `behindS` is how far the symbols are behind the picture; newer trail points would lie ahead of them. */
function drawTrails(context: Context, view: View, plots: Plot[], behindS: number) {
  const skipped = Math.floor(behindS / TRAIL_STEP_S);
  const opacity = context.globalAlpha;
  for (let age = skipped; age < 8; age++) {
    context.globalAlpha = opacity * (0.62 - 0.06 * age);
    for (const { target, x, y } of plots) {
      const at = target.trail.length - 2 - 2 * age;
      if (at < 0 || target.aircraft.onground) continue;
      const [px, py] = [view.screenX(target.trail[at]!), view.screenY(target.trail[at + 1]!)];
      if (Math.abs(px - x) + Math.abs(py - y) > 4) context.fillRect(px - 0.8, py - 0.8, 1.6, 1.6);
    }
  }
  context.globalAlpha = opacity;
}

function drawVectors(context: Context, view: View, plots: Plot[]) {
  for (const { target, x, y, isSelected } of plots) {
    if (!target.vector.length || isSelected || target.aircraft.onground) continue;
    const dx = shortWay(target.vector[0]! - target.x) * view.scale;
    const dy = (target.vector[1]! - target.y) * view.scale;
    if (Math.abs(dx) + Math.abs(dy) < 3) continue;
    context.beginPath();
    context.moveTo(x, y);
    context.lineTo(x + dx, y + dy);
    context.stroke();
  }
}

function drawSymbols(context: Context, plots: Plot[], size: number) {
  for (const { target, x, y, isSelected } of plots) {
    const half = target.aircraft.onground ? 1.5 : size / 2;
    if (target.coasting && !target.aircraft.onground)
      context.strokeRect(x - half, y - half, 2 * half, 2 * half);
    else context.fillRect(x - half, y - half, 2 * half, 2 * half);
    if (!isSelected && !target.aircraft.alert) continue;
    context.beginPath();
    context.arc(x, y, 8, 0, 2 * Math.PI);
    context.stroke();
  }
}

export function drawPlots(
  context: Context,
  view: View,
  plots: Plot[],
  hidden: ReadonlySet<string>,
  behindS: number,
): void {
  const groups = new Map<string, Plot[]>([
    [colours.faint, []],
    [colours.good, []],
  ]);
  for (const plot of plots) {
    const ink = plot.isDimmed ? colours.lineStrong : inkOf(plot);
    groups.get(ink)?.push(plot) ?? groups.set(ink, [plot]);
  }
  const room = (view.width * view.height) / plots.length;
  const isPacked = (ink: string) =>
    room < ROOM_FOR.lines && (ink === colours.good || ink === colours.lineStrong);
  for (const [ink, group] of groups) {
    context.fillStyle = ink;
    if (!hidden.has("trails") && !isPacked(ink)) drawTrails(context, view, group, behindS);
    context.strokeStyle = faded(ink, 0.6);
    if (!hidden.has("vectors") && !isPacked(ink)) drawVectors(context, view, group);
    context.strokeStyle = ink;
    drawSymbols(context, group, room < ROOM_FOR.largeSymbols ? 3.5 : 5.5);
  }
}

/** Draws the block with its top left corner at (dx, dy) from the aircraft, and returns where that is. */
export function drawBlock(context: Context, plot: Plot, dx: number, dy: number, isHovered: boolean): Rect {
  const { text } = plot.target;
  const { width, height } = blockSize(text);
  const snap = (value: number) => Math.round(value * devicePixelRatio) / devicePixelRatio;
  const [left, top] = [snap(plot.x + dx), snap(plot.y + dy)];
  const ink = inkOf(plot);
  const [toX, toY] = [clamp(plot.x, left, left + width) - plot.x, clamp(plot.y, top, top + height) - plot.y];
  const gap = Math.min(1, 5 / Math.hypot(toX, toY));
  context.strokeStyle = plot.isSelected || isHovered ? ink : colours.mapText;
  context.beginPath();
  context.moveTo(plot.x + toX * gap, plot.y + toY * gap);
  context.lineTo(plot.x + toX, plot.y + toY);
  context.stroke();
  const isRaised = plot.isSelected || isHovered;
  context.fillStyle = isRaised ? colours.panel : plot.target.aircraft.alert ? colours.land : BACKDROP;
  context.fillRect(left, top, width, height);
  if (isRaised) context.strokeRect(left - 0.5, top - 0.5, width + 1, height + 1);
  context.font = FONT;
  text.forEach((line, i) => {
    context.fillStyle = i === text.length - 1 && ink === colours.good ? colours.muted : ink;
    context.fillText(line, left + PADDING, top + LINE * (i + 1) - 1);
  });
  return { left, top, right: left + width, bottom: top + height };
}

/** Writes a word beside a point, on a side where it touches none of `taken`, or not at all. */
export function drawNote(
  context: Context,
  text: string,
  x: number,
  y: number,
  colour: string,
  taken: Rect[],
): void {
  const { width, height } = blockSize([text]);
  const sides = [
    [x + 5, y - height / 2],
    [x - 5 - width, y - height / 2],
    [x - width / 2, y + 5],
    [x - width / 2, y - 5 - height],
  ] as const;
  const rect = sides
    .map(([left, top]) => ({ left, top, right: left + width, bottom: top + height }))
    .find((one) => !taken.some((other) => overlap(one, other)));
  if (!rect) return;
  taken.push(rect);
  context.fillStyle = BACKDROP;
  context.fillRect(rect.left + 1, rect.top + 1, width - 2, height - 2);
  context.font = FONT;
  context.fillStyle = colour;
  context.fillText(text, Math.round(rect.left + PADDING), Math.round(rect.top + LINE - 1));
}

function drawCross(context: Context, x: number, y: number) {
  context.beginPath();
  for (const side of [-4, 4]) {
    context.moveTo(x - 4, y - side);
    context.lineTo(x + 4, y + side);
  }
  context.stroke();
}

export function drawPlace(context: Context, view: View, place: Position): void {
  context.strokeStyle = colours.warn;
  context.lineWidth = 2;
  drawCross(context, ...view.project(place));
  context.lineWidth = 1;
}

export function drawPair(
  context: Context,
  view: View,
  pair: Schemas["Conflict"],
  one: Plot | undefined,
  other: Plot | undefined,
  taken: Rect[],
): void {
  if (!one && !other) return;
  const [x, y] = view.project(pair);
  context.strokeStyle = colours.pink;
  context.setLineDash([2, 3]);
  context.beginPath();
  if (one) context.moveTo(one.x, one.y);
  context.lineTo(x, y);
  if (other) context.lineTo(other.x, other.y);
  context.stroke();
  context.setLineDash([]);
  drawCross(context, x, y);
  drawNote(context, percent(pair.probability), x, y, colours.pink, taken);
}
