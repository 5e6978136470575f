/** Lines on a canvas. */
import type { Position } from "./view";

export type Point = [x: number, y: number];

/** From GeoJSON's order: longitude, then latitude. */
export const positionsOf = (line: readonly (readonly number[])[]): Position[] =>
  line.map(([longitude = 0, latitude = 0]) => ({ latitude, longitude }));

export function strokeLine(
  context: CanvasRenderingContext2D,
  points: readonly Point[],
  colour: string,
  width: number,
  dash: number[] = [],
): void {
  context.save();
  Object.assign(context, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
  context.setLineDash(dash);
  context.beginPath();
  for (const point of points) context.lineTo(...point);
  context.stroke();
  context.restore();
}
