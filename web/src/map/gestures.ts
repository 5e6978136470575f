/** Drag, pinch, wheel and keys on a map. */
import type { View } from "./view";

export interface Gestures {
  move(change: (view: View) => View): void;
  fit(): void;
  pick(x: number, y: number): void;
  hover(point: [x: number, y: number] | null): void;
}

const CLICK_SLACK = 5;
const KEYS: Record<string, (view: View) => View> = {
  ArrowLeft: (view) => view.panned(80, 0),
  ArrowRight: (view) => view.panned(-80, 0),
  ArrowUp: (view) => view.panned(0, 80),
  ArrowDown: (view) => view.panned(0, -80),
  "+": (view) => view.zoomed(1.5),
  "=": (view) => view.zoomed(1.5),
  "-": (view) => view.zoomed(1 / 1.5),
};

export function listenForGestures(element: HTMLElement, on: Gestures, signal: AbortSignal): void {
  const pointers = new Map<number, [number, number]>();
  let travelled = 0;
  const listen = <K extends keyof HTMLElementEventMap>(
    type: K,
    run: (event: HTMLElementEventMap[K]) => void,
  ) => element.addEventListener(type, run, { signal, passive: false });

  listen("pointerdown", (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    travelled = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
  });
  listen("pointermove", ({ pointerId, offsetX: x, offsetY: y }) => {
    const before = pointers.get(pointerId);
    if (!before) return on.hover([x, y]);
    const [dx, dy] = [x - before[0], y - before[1]];
    const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
    pointers.set(pointerId, [x, y]);
    travelled += Math.hypot(dx, dy);
    if (other) {
      const apart = (px: number, py: number) => Math.max(1, Math.hypot(px - other[0], py - other[1]));
      const factor = apart(x, y) / apart(...before);
      on.move((view) => view.panned(dx / 2, dy / 2).zoomed(factor, (x + other[0]) / 2, (y + other[1]) / 2));
    } else if (travelled > CLICK_SLACK) on.move((view) => view.panned(dx, dy));
  });
  listen("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && travelled <= CLICK_SLACK) on.pick(event.offsetX, event.offsetY);
  });
  listen("pointercancel", (event) => pointers.delete(event.pointerId));
  listen("pointerleave", () => on.hover(null));
  listen("dblclick", (event) => on.move((view) => view.zoomed(2, event.offsetX, event.offsetY)));
  listen("wheel", (event) => {
    event.preventDefault();
    // A pinch on a trackpad arrives as small wheel steps with the control key.
    const pixels = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 5 : 1);
    on.move((view) => view.zoomed(2 ** (-pixels / 350), event.offsetX, event.offsetY));
  });
  listen("keydown", (event) => {
    const change = KEYS[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || (!change && event.key !== "0")) return;
    event.preventDefault();
    if (change) on.move(change);
    else on.fit();
  });
}
