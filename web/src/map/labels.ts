import { monoFont } from "../styles/theme";
import type { View } from "./view";

/** A box on the screen. */
export interface Rect {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

export const overlap = (one: Rect, other: Rect): boolean =>
  other.left < one.right && one.left < other.right && other.top < one.bottom && one.top < other.bottom;

export const around = (x: number, y: number, halfWidth: number, halfHeight = halfWidth): Rect => ({
  left: x - halfWidth,
  top: y - halfHeight,
  right: x + halfWidth,
  bottom: y + halfHeight,
});

const LINE = 13;

/** The words on the base map, of which none touches another. */
export class Labels {
  readonly taken: Rect[] = [];

  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly view: View,
  ) {
    Object.assign(context, { font: monoFont(10.5), textAlign: "center", textBaseline: "middle" });
  }

  /** Centres the lines on the first of the places that is free, and says whether any was. */
  write(lines: string[], places: (readonly [x: number, y: number])[], colour: string): boolean {
    const { context, view, taken } = this;
    const width = Math.max(...lines.map((line) => context.measureText(line).width));
    for (const [x, y] of places) {
      const rect = around(x, y, width / 2 + 2, (LINE * lines.length) / 2);
      const inSight = view.contains(rect.left, rect.top) && view.contains(rect.right, rect.bottom);
      if (!inSight || taken.some((other) => overlap(rect, other))) continue;
      taken.push(rect);
      context.fillStyle = colour;
      lines.forEach((line, i) => context.fillText(line, x, rect.top + LINE * (i + 0.5)));
      return true;
    }
    return false;
  }
}
