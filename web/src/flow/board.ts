/** A load as rows of cells, each judged against its capacity. */
import type { Schemas } from "../api/client";
import { clamp } from "../ui/clamp";
import { milliseconds } from "../ui/format";

export type Measure = "occupancy" | "entries";
export type Basis = Schemas["CurrentLoad"]["basis"];
export type Load = Schemas["Load"];
export type Level = "empty" | "light" | "near" | "possible" | "over";

export interface Cell {
  value: number;
  /** The 80% range, which only occupancy has. */
  low: number | null;
  high: number | null;
  level: Level;
}

export interface Row {
  name: string;
  sectors: string[];
  capacity: number | null;
  cells: Cell[];
  peak: number;
}

export interface Board {
  /** The start of each period, and then the end of the last. */
  edges: number[];
  rows: Row[];
  hotspots: Schemas["Hotspot"][];
}

/** A position and a period of a board. */
export interface Spot {
  row: Row;
  column: number;
}

export const NEAR_SHARE = 0.8;
/** With more rows than fit the panel, the busiest come first. */
const MOST_ROWS_BY_NAME = 12;

export const LEVEL_NAMES: Record<Level, string> = {
  empty: "no traffic",
  light: "under capacity",
  near: "near capacity",
  possible: "may be over",
  over: "over capacity",
};

function cellOf(count: Schemas["Count"], measure: Measure, capacity: number | null): Cell {
  const [value, low, high] =
    measure === "entries"
      ? [count.hourly_entries, null, null]
      : [count.occupancy, count.occupancy_low, count.occupancy_high];
  const limit = capacity ?? Infinity;
  let level: Level = value < 0.5 ? "empty" : value < NEAR_SHARE * limit ? "light" : "near";
  if ((high ?? 0) > limit) level = "possible";
  if (value > limit) level = "over";
  return { value, low, high, level };
}

/** Ranks rows and cells: by the share of capacity or, without one, by the count. */
const strain = (value: number, capacity: number | null) =>
  capacity === null ? value / 1e4 : value / Math.max(capacity, 1e-3);

export function edgesOf({ counts, positions }: Load): number[] {
  const first = counts.slice(0, counts.length / positions.length);
  return [...first.map((count) => count.start), first.at(-1)!.end].map(milliseconds);
}

function boardOf(load: Load, measure: Measure): Board {
  const periods = load.counts.length / load.positions.length;
  const rows = load.positions.map((position, i): Row => {
    const capacity = position[measure];
    const own = load.counts.slice(i * periods, (i + 1) * periods);
    const cells = own.map((count) => cellOf(count, measure, capacity));
    const peak = Math.max(...cells.map((cell) => cell.value));
    return { name: position.sector, sectors: position.sectors, capacity, cells, peak };
  });
  return { edges: edgesOf(load), rows, hotspots: load.hotspots };
}

/** The boards before and after a what-if. Their rows have one order, so that they can be compared. */
export function boardsOf(
  before: Load,
  after: Load | undefined,
  measure: Measure,
): [Board, Board | undefined] {
  const boards = (after ? [before, after] : [before]).map((load) => boardOf(load, measure));
  const rank = new Map<string, number>();
  for (const { name, peak, capacity } of boards.flatMap((board) => board.rows)) {
    rank.set(name, Math.max(rank.get(name) ?? 0, strain(peak, capacity)));
  }
  const isRanked = boards[0]!.rows.length > MOST_ROWS_BY_NAME;
  for (const { rows } of boards) {
    if (isRanked) rows.sort((a, b) => rank.get(b.name)! - rank.get(a.name)!);
    rows.sort((a, b) => Number(b.sectors.length > 1) - Number(a.sectors.length > 1));
  }
  return [boards[0]!, boards[1]];
}

export const columnAt = ({ edges }: Board, time: number) =>
  clamp(
    edges.findLastIndex((edge) => edge <= time),
    0,
    edges.length - 2,
  );

/** The row that works a sector, which outlasts merging and splitting. */
export const rowOf = (board: Board, sector: string) => board.rows.find((row) => row.sectors.includes(sector));

export function busiest(board: Board): Spot {
  const row = board.rows.reduce((a, b) => (strain(b.peak, b.capacity) > strain(a.peak, a.capacity) ? b : a));
  return { row, column: row.cells.findIndex((cell) => cell.value === row.peak) };
}

/** Whole numbers, but never rounded down to the capacity that they exceed. */
export const shown = (value: number, capacity: number | null) =>
  capacity !== null && value > capacity
    ? Math.max(Math.round(value), Math.floor(capacity) + 1)
    : Math.round(value);

export function summaryOf(board: Board) {
  const limited = board.rows.filter((row) => row.capacity);
  const cells = board.rows.flatMap((row) => row.cells);
  return {
    positions: board.rows.length,
    overloaded: cells.filter((cell) => cell.level === "over").length,
    highestUse: limited.length ? Math.max(...limited.map((row) => row.peak / row.capacity!)) : null,
  };
}
