/** The selected flight: where it has been, its forecast with the 90% area, and the other paths it may take. */
import type { Schemas } from "../api/client";
import type { Rect } from "../map/labels";
import { strokeLine } from "../map/lines";
import type { View } from "../map/view";
import { colours, faded } from "../styles/theme";
import { percent } from "../ui/format";
import { drawNote, type Plot } from "./drawTraffic";

type Context = CanvasRenderingContext2D;
type Detail = Schemas["FlightDetail"];

const TICK_S = 120;
export const LEAST_WEIGHT = 0.1;

/** One fill of the circles and of the strips between them, all wound the same way so that none cancels. */
function drawUncertainty(context: Context, view: View, forecast: Detail["forecast"]) {
  const points = view.projectLine(forecast);
  const radii = forecast.map((point) => (point.radius_90 ?? 0) * view.pixelsPerKm(point.latitude));
  context.beginPath();
  points.forEach(([x, y], i) => {
    const [lastX, lastY] = points[i - 1] ?? [x, y];
    const [radius, lastRadius] = [radii[i]!, radii[i - 1] ?? 0];
    const towards = Math.atan2(y - lastY, x - lastX);
    const opening = Math.acos((lastRadius - radius) / Math.hypot(x - lastX, y - lastY));
    if (Number.isNaN(opening)) {
      context.moveTo(x + radius, y);
      return context.arc(x, y, radius, 0, 2 * Math.PI);
    }
    context.moveTo(x + radius * Math.cos(towards - opening), y + radius * Math.sin(towards - opening));
    context.arc(x, y, radius, towards - opening, towards + opening);
    context.arc(lastX, lastY, lastRadius, towards + opening, towards - opening);
    context.closePath();
  });
  context.fillStyle = faded(colours.accent, 0.09);
  context.fill();
}

export function drawFlight(
  context: Context,
  view: View,
  detail: Detail,
  plot: Plot | undefined,
  taken: Rect[],
): void {
  const { track, forecast, alternatives } = detail;
  const here: [number, number][] = plot ? [[plot.x, plot.y]] : [];
  const ahead = view.projectLine(forecast);
  drawUncertainty(context, view, forecast);
  strokeLine(context, view.projectLine(track), faded(colours.good, 0.55), 1.5);
  const others = alternatives.filter(({ weight, points }) => weight >= LEAST_WEIGHT && points.length);
  for (const { points } of others)
    strokeLine(context, view.projectLine(points), faded(colours.violet, 0.8), 1, [5, 4]);
  strokeLine(context, [...here, ...ahead], colours.accent, 1.8);
  forecast.forEach(({ horizon }, i) => {
    if (horizon % TICK_S) return;
    context.fillStyle = colours.accent;
    context.beginPath();
    context.arc(...ahead[i]!, 2.5, 0, 2 * Math.PI);
    context.fill();
    drawNote(context, `+${horizon / 60}`, ...ahead[i]!, colours.accent, taken);
  });
  for (const { weight, points } of others)
    drawNote(context, percent(weight), ...view.project(points.at(-1)!), colours.violet, taken);
}
