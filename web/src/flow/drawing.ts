/** Routes on a map. */
import { type Point, positionsOf, strokeLine } from "../map/lines";
import type { View } from "../map/view";
import { colours, faded, monoFont } from "../styles/theme";
import { clamp } from "../ui/clamp";

export interface Stroke {
  flightId: string;
  line: readonly (readonly number[])[];
  colour: string;
  /** A faint, dashed line to compare with. */
  ghost?: boolean;
  label?: string;
  /** The line begins at the aircraft. */
  isLive?: boolean;
}

const PICK_PIXELS = 8;
/** As shares of the map. Its middle has the name of the picked sector. */
const LABEL_AT = [0.15, 0.75] as const;
const MANY_STROKES = 30;

const projected = (view: View, { line }: Stroke) => view.projectLine(positionsOf(line));

/** The place on a line that is nearest to a point, with its distance and the line's heading there. */
function nearest(points: Point[], [x, y]: Point) {
  let best = { distance: Infinity, at: points[0]!, heading: 0 };
  points.slice(1).forEach(([x1, y1], i) => {
    const [x0, y0] = points[i]!;
    const [dx, dy] = [x1 - x0, y1 - y0];
    const share = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy || 1), 0, 1);
    const at: Point = [x0 + share * dx, y0 + share * dy];
    const distance = Math.hypot(at[0] - x, at[1] - y);
    if (distance < best.distance) best = { distance, at, heading: Math.atan2(dy, dx) };
  });
  return best;
}

export function flightAt(view: View, strokes: Stroke[], point: Point): string | null {
  const distances = strokes.map((stroke) => nearest(projected(view, stroke), point).distance);
  const least = Math.min(PICK_PIXELS, ...distances);
  return strokes[distances.indexOf(least)]?.flightId ?? null;
}

function drawArrow(context: CanvasRenderingContext2D, [x, y]: Point, heading: number) {
  context.beginPath();
  for (const [angle, length] of [
    [0, 6],
    [2.5, 5],
    [-2.5, 5],
  ] as const) {
    context.lineTo(x + length * Math.cos(heading + angle), y + length * Math.sin(heading + angle));
  }
  context.fill();
}

function drawLabel(context: CanvasRenderingContext2D, view: View, [x, y]: Point, text: string) {
  context.font = monoFont(12, 600);
  const width = context.measureText(text).width + 10;
  const [left, top] = [Math.max(2, Math.min(view.width - width - 2, x + 8)), Math.max(2, y - 26)];
  context.fillStyle = colours.raised;
  context.fillRect(left, top, width, 19);
  context.fillStyle = colours.text;
  context.fillText(text, left + 5, top + 14);
}

/** The picked flight is drawn last, and named. */
export function drawRoutes(
  context: CanvasRenderingContext2D,
  view: View,
  strokes: Stroke[],
  picked: string | null,
) {
  const isPicked = (stroke: Stroke) => stroke.flightId === picked;
  const others = (strokes.some(isPicked) ? 0.4 : 1) * (strokes.length > MANY_STROKES ? 0.6 : 0.9);
  for (const stroke of strokes.toSorted((a, b) => Number(isPicked(a)) - Number(isPicked(b)))) {
    const points = projected(view, stroke);
    const opacity = (isPicked(stroke) ? 1 : others) * (stroke.ghost ? 0.7 : 1);
    const colour = (context.fillStyle = faded(stroke.colour, opacity));
    if (stroke.ghost) strokeLine(context, points, colour, 1, [3, 4]);
    else strokeLine(context, points, colour, isPicked(stroke) ? 2.5 : 1.4);
    if (stroke.ghost || (strokes.length > MANY_STROKES && !stroke.isLive && !isPicked(stroke))) continue;
    const { at, heading } = nearest(
      stroke.isLive ? points.slice(0, 2) : points,
      stroke.isLive ? points[0]! : [view.width * LABEL_AT[0], view.height * LABEL_AT[1]],
    );
    drawArrow(context, at, heading);
    if (isPicked(stroke) && stroke.label && view.contains(...at)) drawLabel(context, view, at, stroke.label);
  }
}
