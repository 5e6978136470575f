/** Where the data blocks go. A block keeps its side of the aircraft until something is in the way. */

import { around, overlap, type Rect } from "../map/labels";
import { RADIANS } from "../map/view";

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
/** A block needs this much room to come, and none to stay, so that it does not flicker. */
const CLEARANCE = 5;
const RETRY_MS = 4000;
/** Among thousands of aircraft nearly every search for room fails, so one arrangement makes only so many. */
const MOST_SEARCHES = 400;
const PIXELS_A_BLOCK = 7500;
const SLOTS = [
  ...[45, 135, 315, 225, 90, 270, 0, 180].map((bearing) => ({ reach: 17, bearing })),
  ...[45, 135, 315, 225, 90, 270, 0, 180, 65, 115, 295, 245].map((bearing) => ({ reach: 36, bearing })),
].map((slot) => ({
  ...slot,
  east: Math.sin(slot.bearing * RADIANS),
  south: -Math.cos(slot.bearing * RADIANS),
}));

class Occupied {
  private readonly cells = new Map<number, Rect[]>();

  add(rect: Rect): void {
    this.visit(rect, (key) => void (this.cells.get(key)?.push(rect) ?? this.cells.set(key, [rect])));
  }

  touches(rect: Rect): boolean {
    return this.visit(rect, (key) => this.cells.get(key)?.some((other) => overlap(rect, other)));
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
  const { reach, east, south } = SLOTS[slot]!;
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

/** Near slots first, and those beside the aircraft before those on its vector or trail. */
function slotsFor({ heading }: Request): number[] {
  const cost = SLOTS.map(({ reach, bearing }, slot) => {
    const along = Math.cos((bearing - heading) * RADIANS);
    return reach / 20 + (along > 0.8 ? 2 : along < -0.8 ? 1.2 : 0) + slot / 50;
  });
  return [...cost.keys()].sort((a, b) => cost[a]! - cost[b]!);
}

/** The middle of the leader line. */
function leader({ x, y }: Request, slot: number): Rect {
  const { reach, east, south } = SLOTS[slot]!;
  return around(x + (east * reach) / 2, y + (south * reach) / 2, reach / 8);
}

export interface Room {
  width: number;
  height: number;
  /** No block goes here. */
  covered: Rect[];
  /** Aircraft and the map's words, which only a block that must show may hide. */
  marks: Rect[];
}

export class Blocks {
  placed = new Map<string, Placement>();
  private refusedAt = new Map<string, number>();

  /** Lets the blocks that had no room try again at once. */
  hurry(): void {
    this.refusedAt.clear();
  }

  arrange(requests: Request[], room: Room, time: number): void {
    const [blocks, marks] = [new Occupied(), new Occupied()];
    const [before, refusedBefore] = [this.placed, this.refusedAt];
    const most = (room.width * room.height) / PIXELS_A_BLOCK;
    [this.placed, this.refusedAt] = [new Map(), new Map()];
    for (const rect of room.covered) blocks.add(rect);
    for (const rect of room.marks) marks.add(rect);

    const fits = (request: Request, slot: number, margin: number, mayHideMarks = false) => {
      const rect = swept(request, slot, margin);
      if (rect.left < 0 || rect.top < 0 || rect.right > room.width || rect.bottom > room.height) return false;
      return (
        !blocks.touches(rect) &&
        (mayHideMarks || !(marks.touches(rect) || blocks.touches(leader(request, slot))))
      );
    };
    const freeSlot = (request: Request) => slotsFor(request).find((slot) => fits(request, slot, CLEARANCE));
    const place = (request: Request, slot: number) => {
      const [x, y] = cornerOf(request, slot);
      const old = before.get(request.id);
      const slide =
        old?.slot === slot ? old : { fromX: old?.x ?? x, fromY: old?.y ?? y, since: old ? time : -Infinity };
      this.placed.set(request.id, { ...slide, slot, x, y });
      blocks.add(swept(request, slot, 0));
      marks.add(leader(request, slot));
    };
    const keep = (request: Request) => {
      const { slot } = before.get(request.id)!;
      const hasNoBetter = () =>
        request.rank < 2 && fits(request, slot, 0, true) && freeSlot(request) === undefined;
      if (fits(request, slot, 0) || hasNoBetter()) place(request, slot);
    };
    let searches = 0;
    const find = (request: Request) => {
      const refused = refusedBefore.get(request.id) ?? -Infinity;
      if (request.rank === 2 && time - refused < RETRY_MS)
        return void this.refusedAt.set(request.id, refused);
      if (++searches > MOST_SEARCHES) return;
      let slot = freeSlot(request);
      if (request.rank < 2) slot ??= slotsFor(request).find((one) => fits(request, one, 0, true));
      if (slot === undefined) this.refusedAt.set(request.id, time);
      else place(request, slot);
    };
    const each = (those: Request[], step: (request: Request) => void) => {
      for (const request of those) {
        if (!this.placed.has(request.id) && (request.rank < 2 || this.placed.size < most)) step(request);
      }
    };

    for (const rank of [0, 1, 2]) {
      const group = requests.filter((request) => request.rank === rank);
      const shown = group.filter((request) => before.has(request.id));
      each(shown, keep);
      each(shown, find);
      each(
        group.filter((request) => !before.has(request.id)),
        find,
      );
    }
  }
}
