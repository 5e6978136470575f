import { number, percent } from "../ui/format";
import { type Board, summaryOf } from "./board";
import type { Answer, Status } from "./queries";

interface EffectProps {
  status: Status;
  answer: Answer;
  before: Board;
  after: Board;
  listsConcerned: boolean;
  onListConcerned: (lists: boolean) => void;
}

type Line = [
  name: string,
  before: number | null,
  after: number | null,
  isJudged: boolean,
  format?: typeof number,
];

const expected = (board: Board) => board.hotspots.filter((hotspot) => hotspot.outlook === "expected").length;

/** How the flights came to move, or why they did not. */
function method({ basis, change, effect }: Answer, status: Status): string | undefined {
  if (!change?.reservations?.length) return undefined;
  if (change.detour) {
    const stuck = effect!.still_crossing.length
      ? " Flights that are at the area already, or end there, stay in it."
      : "";
    return `The detours are drawn by a rule, and are no prediction.${stuck}`;
  }
  if (basis !== "predicted") return `The ${basis === "plans" ? "plans" : "forecasts"} stand as they are.`;
  return status.knows_reservations
    ? "The model has predicted these flights again."
    : `${status.model} has not learned from reservations: only routes that it predicted into the area return to their plans.`;
}

/** A what-if in figures. */
export function Effect({ status, answer, before, after, listsConcerned, onListConcerned }: EffectProps) {
  const { crossing, still_crossing, moved } = answer.effect!;
  const [old, now] = [summaryOf(before), summaryOf(after)];
  const lines: Line[] = [
    ["Expected hotspots", expected(before), expected(after), false],
    ["Periods over capacity", old.overloaded, now.overloaded, true],
    ["Highest load", old.highestUse, now.highestUse, true, percent],
    ["Positions open", old.positions, now.positions, false],
  ];
  if (answer.change?.reservations?.length) {
    lines.push(["Flights in the area", crossing.length, still_crossing.length, true]);
  }
  const concerned = new Set([...crossing, ...still_crossing, ...moved]).size;
  return (
    <section className="flow-effect" aria-label="Effect">
      <table>
        <thead>
          <tr>
            <th>
              <h3>Effect</h3>
            </th>
            <th className="number">Before</th>
            <th className="number">After</th>
          </tr>
        </thead>
        <tbody>
          {lines.map(([name, was, is, isJudged, format = number]) => (
            <tr key={name}>
              <th scope="row">{name}</th>
              <td className="number">{format(was)}</td>
              <td
                className={`number ${is === was || !isJudged ? "" : (is ?? 0) > (was ?? 0) ? "bad" : "good"}`}
              >
                {format(is)}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {(concerned > 0 || listsConcerned) && (
        <button aria-pressed={listsConcerned} onClick={() => onListConcerned(!listsConcerned)}>
          Show the {concerned === 1 ? "flight" : `${number(concerned)} flights`} concerned
        </button>
      )}
      <p className="muted small">{method(answer, status)}</p>
    </section>
  );
}
