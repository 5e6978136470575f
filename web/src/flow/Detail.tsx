import { Chart, type Series } from "../chart/Chart";
import { colours, faded } from "../styles/theme";
import { milliseconds, shortClock } from "../ui/format";
import { Panel } from "../ui/Panel";
import { type Board, columnAt, type Measure, type Row, shown, type Spot } from "./board";

interface DetailProps {
  board: Board;
  before?: Board;
  spot: Spot;
  /** What a value counts. */
  unit: string;
  now: number | null;
  onSpot: (spot: Spot) => void;
}

const BEFORE_COLOURS = [colours.muted, colours.violet, colours.good];

function seriesOf(board: Board, row: Row, name: string): Series {
  const cells = [...row.cells, row.cells.at(-1)!];
  const [y, low, high] = (["value", "low", "high"] as const).map((part) => cells.map((cell) => cell[part]));
  return { name, x: board.edges, y: y!, low, high, step: true };
}

/** One position's load over time. */
export function Detail({ board, before, spot, unit, now, onSpot }: DetailProps) {
  const { row } = spot;
  const earlier = before?.rows.filter(({ sectors }) => row.sectors.includes(sectors[0]!)) ?? [];
  const own = seriesOf(
    board,
    row,
    before ? "After" : row.cells[0]!.low === null ? unit : `${unit}, 80% range`,
  );
  const series: Series[] = [
    ...earlier.slice(0, 6).map((old, i) => ({
      ...seriesOf(board, old, earlier.length > 1 ? old.name : "Before"),
      ...{ low: undefined, high: undefined, dashed: true, colour: BEFORE_COLOURS[i % BEFORE_COLOURS.length] },
    })),
    { ...own, colour: before ? colours.pink : colours.accent },
  ];
  if (row.capacity !== null) {
    const ends = [board.edges[0]!, board.edges.at(-1)!];
    series.unshift({
      name: "Capacity",
      x: ends,
      y: [row.capacity, row.capacity],
      step: true,
      dashed: true,
      colour: colours.warn,
    });
  }
  const highest = Math.max(row.capacity ?? 1, ...row.cells.map((cell) => cell.high ?? cell.value));
  const span = (column: number) => ({ from: board.edges[column]!, to: board.edges[column + 1]! });
  return (
    <Panel
      className="flow-detail"
      title={<span className="mono">{row.name}</span>}
      actions={
        <span className="muted small">
          Peak {shown(row.peak, row.capacity)}
          {row.capacity === null ? ", no capacity given" : `, capacity ${row.capacity}`}
        </span>
      }
    >
      <Chart
        label={`${unit} in ${row.name} over time`}
        height={136}
        series={series}
        x={{ kind: "time", format: shortClock }}
        y={{ min: 0, max: Math.max(highest, ...earlier.map((old) => old.peak)) * 1.2, whole: true }}
        markers={now === null ? [] : [{ value: now, label: "now" }]}
        spans={[
          ...row.cells.flatMap((cell, column) => (cell.level === "over" ? [span(column)] : [])),
          { ...span(spot.column), colour: faded(colours.text, 0.6) },
        ]}
        onPick={(time) => onSpot({ row, column: columnAt(board, time) })}
      />
    </Panel>
  );
}

interface HotspotsProps {
  board: Board;
  hasCapacities: boolean;
  onPick: (sector: string, time: number, measure: Measure) => void;
}

export function Hotspots({ board, hasCapacities, onPick }: HotspotsProps) {
  const expected = board.hotspots.filter((hotspot) => hotspot.outlook === "expected");
  const possible = board.hotspots.filter((hotspot) => hotspot.outlook === "possible");
  return (
    <Panel
      flush
      className="flow-hotspots"
      title="Hotspots"
      actions={
        <>
          {expected.length > 0 && <span className="badge bad">{expected.length} expected</span>}
          {possible.length > 0 && <span className="badge warn">{possible.length} possible</span>}
        </>
      }
    >
      {board.hotspots.length ? (
        <table>
          <thead className="visually-hidden">
            <tr>
              <th>Sector</th>
              <th>Time</th>
              <th>Load against capacity</th>
            </tr>
          </thead>
          <tbody>
            {[...expected, ...possible].map(({ sector, start, end, measure, load, capacity, outlook }) => {
              const pick = () => onPick(sector, milliseconds(start), measure);
              return (
                <tr key={sector + start + measure} onClick={pick}>
                  <th scope="row">
                    <button className="link mono" title={sector}>
                      <span>{sector}</span>
                    </button>
                  </th>
                  <td className="mono">
                    {shortClock(start)}–{shortClock(end)}
                  </td>
                  <td className={outlook === "expected" ? "bad" : "warn"}>
                    {outlook === "expected"
                      ? `${shown(load, capacity)} of ${capacity}`
                      : `may pass ${capacity}`}{" "}
                    <span className="muted">{measure === "entries" ? "an hour" : "at once"}</span>
                  </td>
                </tr>
              );
            })}
          </tbody>
        </table>
      ) : (
        <p className="flow-note">
          {hasCapacities ? (
            "No sector is over capacity in this window."
          ) : (
            <>
              Hotspots need capacities. Start the server with <code>--capacities</code>.
            </>
          )}
        </p>
      )}
    </Panel>
  );
}
