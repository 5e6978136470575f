/** Where the data blocks go. A block keeps its side of the aircraft until something is in the way. */

export interface Rect {
  left: number;
  top: number;
  right: number;
  bottom: number;
}

/** An aircraft on the screen, which is moving from (x - dx, y - dy) to (x, y). */
export interface Request {
  id: string;
  x: number;
  y: number;
  dx: number;
  dy: number;
  width: number;
  height: number;
  /** Degrees clockwise from up. */
  heading: number;
  /** 0 is placed first, 1 next; 2 only while there is room. */
  rank: 0 | 1 | 2;
}

export interface Placement {
  slot: number;
  /** The block's top left corner, from the aircraft. */
  x: number;
  y: number;
  /** Where it slides from, and since when. */
  fromX: number;
  fromY: number;
  since: number;
}

const CELL = 64;
const SYMBOL = 4;
/** A block needs this much room to come, and none to stay, so that it does not flicker. */
const CLEARANCE = 5;
const RETRY_MS = 4000;
const PIXELS_A_BLOCK = 9000;
const SLOTS = [17, 36].flatMap((reach) =>
  [45, 135, 315, 225, 90, 270, 0, 180].map((bearing) => ({ reach, bearing })),
);

class Occupied {
  private readonly cells = new Map<number, Rect[]>();

  add(rect: Rect): void {
    this.visit(rect, (key) => void (this.cells.get(key)?.push(rect) ?? this.cells.set(key, [rect])));
  }

  touches(rect: Rect): boolean {
    return this.visit(rect, (key) =>
      this.cells
        .get(key)
        ?.some(
          (other) =>
            other.left < rect.right &&
            rect.left < other.right &&
            other.top < rect.bottom &&
            rect.top < other.bottom,
        ),
    );
  }

  private visit(rect: Rect, isFound: (key: number) => boolean | undefined): boolean {
    for (let column = Math.floor(rect.left / CELL); column * CELL <= rect.right; column++) {
      for (let row = Math.floor(rect.top / CELL); row * CELL <= rect.bottom; row++) {
        if (isFound(column * 4096 + row)) return true;
      }
    }
    return false;
  }
}

function cornerOf({ width, height }: Request, slot: number): [x: number, y: number] {
  const { reach, bearing } = SLOTS[slot]!;
  const [east, south] = [Math.sin((bearing * Math.PI) / 180), -Math.cos((bearing * Math.PI) / 180)];
  return [
    east * reach + ((Math.round(east) - 1) * width) / 2,
    south * reach + ((Math.round(south) - 1) * height) / 2,
  ];
}

/** All that the block covers as its aircraft moves. */
function swept(request: Request, slot: number, margin: number): Rect {
  const { x, y, dx, dy, width, height } = request;
  const [left, top] = cornerOf(request, slot);
  return {
    left: x + left - Math.max(dx, 0) - margin,
    right: x + left + width - Math.min(dx, 0) + margin,
    top: y + top - Math.max(dy, 0) - margin,
    bottom: y + top + height - Math.min(dy, 0) + margin,
  };
}

const around = (x: number, y: number, half: number): Rect => ({
  left: x - half,
  top: y - half,
  right: x + half,
  bottom: y + half,
});

/** Near slots first, and those beside the aircraft before those on its vector or trail. */
function slotsFor({ heading }: Request): number[] {
  const cost = SLOTS.map(({ reach, bearing }, slot) => {
    const along = Math.cos(((bearing - heading) * Math.PI) / 180);
    return reach / 20 + (along > 0.8 ? 2 : along < -0.8 ? 1.2 : 0) + slot / 50;
  });
  return [...cost.keys()].sort((a, b) => cost[a]! - cost[b]!);
}

export class Blocks {
  placed = new Map<string, Placement>();
  private refusedAt = new Map<string, number>();

  /** Lets the blocks that had no room try again at once. */
  hurry(): void {
    this.refusedAt.clear();
  }

  /** `symbols` are the aircraft that no block should hide, and `covered` the parts of the screen to keep off. */
  arrange(
    requests: Request[],
    symbols: { x: number; y: number }[],
    screen: Rect,
    covered: Rect[],
    time: number,
  ): void {
    const [blocks, marks] = [new Occupied(), new Occupied()];
    const [before, refusedBefore] = [this.placed, this.refusedAt];
    const room = (screen.right * screen.bottom) / PIXELS_A_BLOCK;
    [this.placed, this.refusedAt] = [new Map(), new Map()];
    for (const rect of covered) blocks.add(rect);
    for (const { x, y } of symbols) marks.add(around(x, y, SYMBOL));

    const fits = (request: Request, slot: number, margin: number, mayHideSymbols = false) => {
      const rect = swept(request, slot, margin);
      const inSight =
        rect.left >= 0 && rect.top >= 0 && rect.right <= screen.right && rect.bottom <= screen.bottom;
      return inSight && !blocks.touches(rect) && (mayHideSymbols || !marks.touches(rect));
    };
    const place = (request: Request, slot: number) => {
      const [x, y] = cornerOf(request, slot);
      const old = before.get(request.id);
      const slide =
        old?.slot === slot ? old : { fromX: old?.x ?? x, fromY: old?.y ?? y, since: old ? time : -Infinity };
      this.placed.set(request.id, { ...slide, slot, x, y });
      blocks.add(swept(request, slot, 0));
      // Later blocks keep off the middle of a long leader line too.
      const { reach, bearing } = SLOTS[slot]!;
      const angle = (bearing * Math.PI) / 180;
      marks.add(
        around(request.x + (Math.sin(angle) * reach) / 2, request.y - (Math.cos(angle) * reach) / 2, 1),
      );
    };
    const keep = (request: Request) => {
      const slot = before.get(request.id)?.slot;
      // Those that must show would otherwise move for every aircraft that passes under them.
      if (slot !== undefined && fits(request, slot, 0, request.rank < 2 && this.isCrowded(request, fits)))
        place(request, slot);
    };
    const find = (request: Request) => {
      const refused = refusedBefore.get(request.id) ?? -Infinity;
      if (request.rank === 2 && time - refused < RETRY_MS)
        return void this.refusedAt.set(request.id, refused);
      const slots = slotsFor(request);
      let slot = slots.find((one) => fits(request, one, CLEARANCE));
      if (request.rank < 2) slot ??= slots.find((one) => fits(request, one, 0, true));
      if (slot === undefined) this.refusedAt.set(request.id, time);
      else place(request, slot);
    };

    for (const rank of [0, 1, 2]) {
      const group = requests.filter((request) => request.rank === rank);
      const movers = group.filter((request) => before.has(request.id));
      for (const [step, those] of [
        [keep, movers],
        [find, movers],
        [find, group],
      ] as const) {
        for (const request of those) {
          if (!this.placed.has(request.id) && (rank < 2 || this.placed.size < room)) step(request);
        }
      }
    }
  }

  private isCrowded(
    request: Request,
    fits: (request: Request, slot: number, margin: number) => boolean,
  ): boolean {
    return !SLOTS.some((_, slot) => fits(request, slot, CLEARANCE));
  }
}
