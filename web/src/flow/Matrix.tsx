import { type KeyboardEvent, useEffect, useRef } from "react";
import { clamp } from "../ui/clamp";
import { number, shortClock } from "../ui/format";
import { type Board, type Cell, type Level, LEVEL_NAMES, type Row, shown, type Spot } from "./board";

interface MatrixProps {
  board: Board;
  /** Cells that differ from this board are marked. */
  before?: Board;
  spot: Spot;
  now: number | null;
  onSpot: (spot: Spot) => void;
}

const COLUMNS_A_LABEL = 2;
const PAGE_ROWS = 8;

function describe(row: Row, cell: Cell, start: number, was?: number): string {
  const range = cell.low === cell.high ? "" : ` (${cell.low} to ${cell.high})`;
  const capacity = row.capacity === null ? "" : ` of ${row.capacity}, ${LEVEL_NAMES[cell.level]}`;
  const change = was === undefined ? "" : `, ${was} before`;
  return `${row.name} ${shortClock(start)}: ${shown(cell.value, row.capacity)}${range}${capacity}${change}`;
}

/** Positions down and time across. One stop for the Tab key; the arrow keys move within it. */
export function Matrix({ board, before, spot, now, onSpot }: MatrixProps) {
  const table = useRef<HTMLTableElement>(null);
  const starts = board.edges.slice(0, -1);
  const step = board.edges[1]! - board.edges[0]!;
  const isNow = (start: number) => now !== null && start <= now && now < start + step;

  useEffect(() => {
    const cell = table.current!.querySelector<HTMLElement>("[aria-selected=true]")!;
    if (table.current!.contains(document.activeElement)) return cell.focus();
    // Only the panel scrolls, so that the page stays where it is.
    const pane = table.current!.parentElement!;
    const [inner, outer] = [cell.getBoundingClientRect(), pane.getBoundingClientRect()];
    if (inner.top < outer.top + 30 || inner.bottom > outer.bottom)
      pane.scrollTop += inner.top - outer.top - 60;
    if (inner.left < outer.left + 130 || inner.right > outer.right)
      pane.scrollLeft += inner.left - outer.left - 200;
  }, [spot.row.name, starts[spot.column]]);

  function onKeyDown(event: KeyboardEvent) {
    const move = {
      ArrowUp: [-1, 0],
      ArrowDown: [1, 0],
      ArrowLeft: [0, -1],
      ArrowRight: [0, 1],
      PageUp: [-PAGE_ROWS, 0],
      PageDown: [PAGE_ROWS, 0],
      Home: [0, -Infinity],
      End: [0, Infinity],
    }[event.key];
    if (!move) return;
    event.preventDefault();
    onSpot({
      row: board.rows[clamp(board.rows.indexOf(spot.row) + move[0]!, 0, board.rows.length - 1)]!,
      column: clamp(spot.column + move[1]!, 0, starts.length - 1),
    });
  }

  return (
    <div className="flow-matrix">
      <table ref={table} role="grid" aria-label="Load by sector and period" onKeyDown={onKeyDown}>
        <thead>
          <tr>
            <th>
              <span className="flow-name">
                <span>Sector</span>
                <span>Cap.</span>
              </span>
            </th>
            {starts.map((start, column) => {
              const isLabelled = (start / step) % COLUMNS_A_LABEL === 0 && column < starts.length - 1;
              return (
                <th key={start} className={isNow(start) ? "now" : undefined}>
                  <span className={isLabelled ? "flow-tick" : "visually-hidden"}>{shortClock(start)}</span>
                </th>
              );
            })}
          </tr>
        </thead>
        <tbody>
          {board.rows.map((row) => {
            const old = before?.rows.find(({ name }) => name === row.name);
            return (
              <tr key={row.name} className={row === spot.row ? "picked" : undefined}>
                <th scope="row" title={row.name}>
                  <span className="flow-name">
                    <b className={row.sectors.length > 1 ? "flow-tried" : undefined}>
                      {row.sectors.map((name, i) => (
                        <span key={name}>{i ? `+${name}` : name}</span>
                      ))}
                    </b>
                    <span>{number(row.capacity)}</span>
                  </span>
                </th>
                {row.cells.map((cell, column) => {
                  const value = shown(cell.value, row.capacity);
                  const was = old ? shown(old.cells[column]!.value, old.capacity) : value;
                  const isPicked = row === spot.row && column === spot.column;
                  const label = describe(row, cell, starts[column]!, was === value ? undefined : was);
                  return (
                    <td
                      key={starts[column]}
                      role="gridcell"
                      className={`flow-${cell.level}`}
                      data-change={was === value ? undefined : value > was ? "up" : "down"}
                      aria-selected={isPicked}
                      aria-label={label}
                      title={label}
                      tabIndex={isPicked ? 0 : -1}
                      onClick={() => onSpot({ row, column })}
                    >
                      {value || was ? value : ""}
                    </td>
                  );
                })}
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}

export function Legend({ levels, changes }: { levels: Level[]; changes: boolean }) {
  return (
    <ul className="flow-legend" aria-label="Key">
      {levels.map((level) => (
        <li key={level}>
          <i className={`flow-${level}`} /> {LEVEL_NAMES[level]}
        </li>
      ))}
      {changes &&
        ["up", "down"].map((way) => (
          <li key={way}>
            <i data-change={way} /> {way}
          </li>
        ))}
    </ul>
  );
}
