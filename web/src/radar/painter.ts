/** Draws the traffic, outside React, and only as often as it takes for the movement to look smooth. */
import type { Schemas } from "../api/client";
import type { Aircraft } from "../live/aircraft";
import type { Picture } from "../live/stream";
import { around, type Rect } from "../map/labels";
import type { Surface } from "../map/surface";
import { type Bounds, type Position, type View } from "../map/view";
import { clamp } from "../ui/clamp";
import { Blocks, type Request } from "./blocks";
import { blockSize, drawBlock, drawPair, drawPlace, drawPlots, type Plot } from "./drawTraffic";
import { drawFlight } from "./drawFlight";
import { Targets } from "./targets";

export interface Scene {
  selected: string | null;
  detail?: Schemas["FlightDetail"];
  /** Where the selected flight's alert was raised. */
  place?: Position;
  hidden: ReadonlySet<string>;
  /** The others are dimmed. */
  matches?: (aircraft: Aircraft) => boolean;
}

const SLIDE_MS = 220;

/** A step this small looks like no step. */
const UNSEEN_PIXELS = 0.3;
const PICK_PIXELS = 18;
const GROUND_BLOCKS_PIXELS_A_KM = 60;
const LIKELY = 0.5;
const MOST_PAIRS = 20;

export class Painter {
  private readonly targets = new Targets();
  private readonly blocks = new Blocks();
  private scene: Scene = { selected: null, hidden: new Set() };
  private pairs: Schemas["Conflict"][] = [];
  private surface?: Surface;
  private plots: Plot[] = [];
  private boxes = new Map<string, Rect>();
  private hovered: string | null = null;
  private arranged: { view: View; written: Rect[] } | null = null;
  private timer?: number;

  attach = (surface: Surface): void => void (this.surface = surface);

  close(): void {
    clearTimeout(this.timer);
  }

  take(picture: Picture): void {
    const before = this.targets.all;
    if (this.targets.take(picture, performance.now())) this.blocks.hurry();
    if (this.targets.all === before) return;
    this.pairs = picture.conflicts;
    this.rearrange();
  }

  show(scene: Scene): void {
    if (scene.matches !== this.scene.matches) this.blocks.hurry();
    this.scene = scene;
    this.rearrange();
  }

  /** Fits the map to the bounds, unless the user has moved it. */
  follow(bounds: Bounds): void {
    if (this.surface?.isFitted) this.surface.fit(bounds);
  }

  /** Moves the map to the place, unless it is well in sight. */
  reveal(place: Position): void {
    const view = this.surface?.view;
    if (view && !view.contains(...view.project(place), -50)) this.surface?.move((now) => now.centred(place));
  }

  /** The flight whose symbol or data block is at this point. */
  flightAt(x: number, y: number): string | null {
    const away = (plot: Plot) => Math.hypot(plot.x - x, plot.y - y);
    const nearest = this.plots.reduce<Plot | null>(
      (best, plot) => (!best || away(plot) < away(best) ? plot : best),
      null,
    );
    const block = [...this.boxes].find(
      ([, box]) => x >= box.left && x <= box.right && y >= box.top && y <= box.bottom,
    );
    return nearest && away(nearest) < (block ? PICK_PIXELS / 3 : PICK_PIXELS)
      ? nearest.id
      : (block?.[0] ?? null);
  }

  hover = (point: [x: number, y: number] | null): boolean => {
    const id = point && this.flightAt(...point);
    if (id !== this.hovered) this.surface?.redraw();
    this.hovered = id;
    return id !== null;
  };

  draw = (context: CanvasRenderingContext2D, view: View): void => {
    const time = performance.now();
    const left = this.targets.left(time);
    const { selected, detail, place, hidden } = this.scene;
    const plots = (this.plots = this.plotsIn(view, left));
    const byId = new Map(plots.map((plot) => [plot.id, plot]));
    const pairs = hidden.has("pairs")
      ? []
      : this.pairs.filter(
          (pair, i) =>
            (pair.probability >= LIKELY && i < MOST_PAIRS) ||
            pair.flight_id === selected ||
            pair.other_id === selected,
        );

    // New words mean a new base map, which every change of view brings.
    if (this.arranged?.written !== this.surface!.written) this.arrange(view, left, pairs, time);

    const chosen = byId.get(selected!);
    const notes = [...this.boxes.values(), ...this.surface!.written];
    if (chosen) notes.push(...plots.map(({ x, y, isSelected }) => around(x, y, isSelected ? 9 : 3)));
    if (detail) drawFlight(context, view, detail, chosen, notes);
    if (place) drawPlace(context, view, place);
    for (const pair of pairs)
      drawPair(context, view, pair, byId.get(pair.flight_id), byId.get(pair.other_id), notes);
    drawPlots(context, view, plots, hidden, left * this.targets.stepS);
    const isSliding = this.drawBlocks(context, byId, time);

    clearTimeout(this.timer);
    if (isSliding) return this.surface?.redraw();
    if (!left) return;
    const speeds = plots
      .map(({ target }) => Math.hypot(target.dx, target.dy) * view.scale)
      .sort((a, b) => a - b);
    // Not the very fastest, which may be a bad position.
    const wait = (1000 * UNSEEN_PIXELS) / (speeds[Math.floor(0.9 * speeds.length)] ?? 0);
    if (wait < 20) this.surface?.redraw();
    else this.timer = window.setTimeout(() => this.surface?.redraw(), Math.min(wait, 1000));
  };

  private rearrange(): void {
    this.arranged = null;
    this.surface?.redraw();
  }

  private plotsIn(view: View, left: number): Plot[] {
    const { selected, hidden, matches } = this.scene;
    const plots: Plot[] = [];
    for (const [id, target] of this.targets.all) {
      const isSelected = id === selected;
      const [x, y] = [view.screenX(target.x - target.dx * left), view.screenY(target.y - target.dy * left)];
      if (!isSelected && (!view.contains(x, y, 150) || (target.aircraft.onground && hidden.has("ground"))))
        continue;
      plots.push({
        id,
        target,
        x,
        y,
        isSelected,
        isDimmed: !isSelected && !!matches && !matches(target.aircraft),
      });
    }
    return plots;
  }

  private arrange(view: View, left: number, pairs: Schemas["Conflict"][], time: number): void {
    const paired = new Set(pairs.flatMap((pair) => [pair.flight_id, pair.other_id]));
    const isNear = view.pixelsPerKm() > GROUND_BLOCKS_PIXELS_A_KM;
    const requests: Request[] = [];
    const forecast = view
      .projectLine(this.scene.detail?.forecast ?? [])
      .filter(([x, y]) => view.contains(x, y));
    const marks = [...this.surface!.written, ...forecast.map(([x, y]) => around(x, y, 3))];
    for (const { id, target, x, y, isSelected, isDimmed } of this.plots) {
      const { alert, onground, track } = target.aircraft;
      const [dx, dy] = [target.dx * left * view.scale, target.dy * left * view.scale];
      const rank = isSelected ? 0 : alert ? 1 : 2;
      if (!view.contains(x, y) || isDimmed || (rank === 2 && onground && !isNear)) continue;
      marks.push(around(x + dx, y + dy, rank === 2 ? 4 : 8));
      if (rank === 2 && this.scene.hidden.has("blocks")) continue;
      requests.push({
        id,
        x: x + dx,
        y: y + dy,
        dx,
        dy,
        ...blockSize(target.text),
        heading: track ?? 0,
        rank,
      });
    }
    requests.sort((a, b) => +paired.has(b.id) - +paired.has(a.id));
    if (view.scale !== this.arranged?.view.scale && this.arranged) this.blocks.hurry();
    this.blocks.arrange(
      requests,
      { width: view.width, height: view.height, covered: this.surface!.covered, marks },
      time,
    );
    this.arranged = { view, written: this.surface!.written };
  }

  /** Returns whether any block is still sliding to a new side. */
  private drawBlocks(context: CanvasRenderingContext2D, plots: Map<string, Plot>, time: number): boolean {
    let isSliding = false;
    this.boxes = new Map();
    for (const [id, { x, y, fromX, fromY, since }] of this.blocks.placed) {
      const plot = plots.get(id);
      if (!plot) continue;
      const rest = clamp(1 - (time - since) / SLIDE_MS, 0, 1) ** 2;
      isSliding ||= rest > 0;
      this.boxes.set(
        id,
        drawBlock(context, plot, x + (fromX - x) * rest, y + (fromY - y) * rest, id === this.hovered),
      );
    }
    const hovered = plots.get(this.hovered!);
    if (hovered && !this.boxes.has(hovered.id))
      drawBlock(context, hovered, 12, -12 - blockSize(hovered.target.text).height, true);
    return isSliding;
  }
}
