/** Two stacked canvases: the base map, kept until the view changes, and the caller's layers above it. */
import { type BaseLayers, drawBase } from "./base";
import type { Rect } from "./labels";
import { type Bounds, View } from "./view";

export type Draw = (context: CanvasRenderingContext2D, view: View) => void;

/** While the view keeps changing, the base map is stretched to follow, and drawn only this often. */
const BASE_EVERY_MS = 150;

function cleared(canvas: HTMLCanvasElement, view: View): CanvasRenderingContext2D {
  const ratio = Math.min(devicePixelRatio, 2);
  const [width, height] = [Math.round(view.width * ratio), Math.round(view.height * ratio)];
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d")!;
  context.reset();
  context.scale(ratio, ratio);
  return context;
}

export class Surface {
  view = new View(0, 0);
  /** Where the base map has words. */
  written: Rect[] = [];
  private layers: BaseLayers = { airports: [], sectors: [] };
  private draw?: Draw;
  private baseIsCurrent = false;
  private drawn = { view: this.view, at: -Infinity };
  private frame = 0;
  private timer?: number;
  /** Kept until the user moves the map, so that a change of size fits it again. */
  private fitted: Bounds | null = null;

  constructor(
    private readonly base: HTMLCanvasElement,
    private readonly top: HTMLCanvasElement,
    private readonly onView: (view: View) => void,
  ) {}

  setLayers(layers: BaseLayers): void {
    this.layers = layers;
    this.baseIsCurrent = false;
    this.redraw();
  }

  setDraw(draw?: Draw): void {
    this.draw = draw;
    this.redraw();
  }

  resize(width: number, height: number): void {
    const view = this.view.resized(width, height);
    this.show(this.fitted && width && height ? view.fitted(this.fitted) : view);
  }

  move(change: (view: View) => View): void {
    this.fitted = null;
    this.show(change(this.view));
  }

  fit(bounds: Bounds): void {
    this.fitted = bounds;
    this.resize(this.view.width, this.view.height);
  }

  /** Whether the user has left the map as it was last fitted. */
  get isFitted(): boolean {
    return this.fitted !== null;
  }

  /** Where controls lie over the map. */
  get covered(): Rect[] {
    return [...this.top.parentElement!.querySelectorAll<HTMLElement>(":scope > div")].map((part) => ({
      left: part.offsetLeft,
      top: part.offsetTop,
      right: part.offsetLeft + part.offsetWidth,
      bottom: part.offsetTop + part.offsetHeight,
    }));
  }

  /** Draws the caller's layers again in the next frame. */
  redraw(): void {
    this.frame ||= requestAnimationFrame(() => {
      this.frame = 0;
      if (!this.view.width || !this.view.height) return;
      if (!this.baseIsCurrent) this.updateBase();
      const context = cleared(this.top, this.view);
      this.draw?.(context, this.view);
    });
  }

  close(): void {
    cancelAnimationFrame(this.frame);
    clearTimeout(this.timer);
    this.draw = undefined;
  }

  private updateBase(): void {
    const { view, drawn } = this;
    const wait = drawn.at + BASE_EVERY_MS - performance.now();
    clearTimeout(this.timer);
    if (wait > 0 && view.width === drawn.view.width && view.height === drawn.view.height) {
      const [dx, dy] = [
        view.screenX(drawn.view.centreX) - view.width / 2,
        view.screenY(drawn.view.centreY) - view.height / 2,
      ];
      this.base.style.transform = `translate(${dx}px, ${dy}px) scale(${view.scale / drawn.view.scale})`;
      this.timer = window.setTimeout(() => this.redraw(), wait);
      return;
    }
    this.base.style.transform = "";
    this.written = drawBase(cleared(this.base, view), view, this.layers, this.covered);
    this.drawn = { view, at: performance.now() };
    this.baseIsCurrent = true;
  }

  private show(view: View): void {
    this.view = view;
    this.setLayers(this.layers);
    this.onView(view);
  }
}
