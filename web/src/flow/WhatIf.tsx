import { type ReactNode, useMemo, useRef, useState } from "react";
import { clamp } from "../ui/clamp";
import { iso, milliseconds, shortClock } from "../ui/format";
import { Icon } from "../ui/Icon";
import { Panel } from "../ui/Panel";
import { type Board, type Measure, type Row, rowOf } from "./board";
import type { Status } from "./queries";
import {
  type Merge,
  NO_SCENARIO,
  positionName,
  type Reservation,
  type Scenario,
  withMerged,
} from "./scenario";
import { neighboursOf, type Volume } from "./volumes";

interface WhatIfProps {
  status: Status;
  /** The load after the what-if. */
  board: Board;
  row: Row;
  measure: Measure;
  volumes: Volume[];
  areas: string[];
  scenario: Scenario;
  onChange: (scenario: Scenario) => void;
  /** The effect. */
  children: ReactNode;
}

const hours = ({ start, end }: Reservation) => `${shortClock(start)}–${shortClock(end)}`;

function Tried({ name, undo, children }: { name: string; undo: () => void; children?: ReactNode }) {
  const button = useRef<HTMLButtonElement>(null);
  function remove() {
    // The keyboard's place would be lost with the button.
    button.current!.closest("fieldset")!.querySelector("select")!.focus();
    undo();
  }
  return (
    <li>
      <b className="mono flow-tried">{name}</b>
      <button ref={button} className="quiet" aria-label={`Undo ${name}`} title="Undo" onClick={remove}>
        <Icon name="close" />
      </button>
      {children}
    </li>
  );
}

function Merging({ board, row, volumes, measure, scenario, onChange }: WhatIfProps) {
  const [chosen, setChosen] = useState<{ beside: string; first?: string; second?: string }>();
  const own = chosen?.beside === row.name ? chosen : { beside: row.name };
  const rows = board.rows.toSorted((a, b) => a.name.localeCompare(b.name));
  const first = rowOf(board, own.first ?? row.sectors[0]!)!;
  const neighbours = useMemo(() => neighboursOf(volumes, first.sectors), [volumes, first.name]);
  const near = [...new Set(neighbours.map((name) => rowOf(board, name)!))];
  const far = rows.filter((other) => other !== first && !near.includes(other));
  const second = [...near, ...far].find((other) => other.sectors[0] === own.second) ?? near[0] ?? far[0];
  const options = (among: Row[]) =>
    among.map(({ name, sectors }) => (
      <option key={name} value={sectors[0]}>
        {name}
      </option>
    ));
  const replaced = (merge: Merge, ...by: Merge[]) =>
    onChange({ ...scenario, merges: scenario.merges.flatMap((one) => (one === merge ? by : [one])) });

  return (
    <fieldset>
      <legend>Merge sectors</legend>
      <div className="flow-pair">
        <select
          aria-label="Sector to merge"
          value={first.sectors[0]}
          onChange={(event) => setChosen({ ...own, first: event.target.value })}
        >
          {options(rows)}
        </select>
        <select
          aria-label="Merge it with"
          value={second?.sectors[0]}
          disabled={!second}
          onChange={(event) => setChosen({ ...own, second: event.target.value })}
        >
          {near.length > 0 && <optgroup label="Adjoining">{options(near)}</optgroup>}
          {far.length > 0 && <optgroup label="Others">{options(far)}</optgroup>}
        </select>
      </div>
      <button
        aria-disabled={!second}
        onClick={() => second && onChange(withMerged(scenario, [...first.sectors, ...second.sectors]))}
      >
        Merge
      </button>
      <ul>
        {scenario.merges.map((merge) => (
          <Tried key={positionName(merge)} name={positionName(merge)} undo={() => replaced(merge)}>
            <label className="row muted small">
              Capacity {measure === "entries" ? "an hour" : "at once"}
              <input
                type="number"
                min={0}
                max={999}
                placeholder={String(rowOf(board, merge.sectors[0]!)?.capacity ?? "")}
                value={merge.capacity[measure] ?? ""}
                onChange={({ target }) => {
                  const value = target.valueAsNumber >= 0 ? target.valueAsNumber : undefined;
                  replaced(merge, { ...merge, capacity: { ...merge.capacity, [measure]: value } });
                }}
              />
            </label>
          </Tried>
        ))}
      </ul>
    </fieldset>
  );
}

function Reserving({ status, board: { edges }, areas, scenario, onChange }: WhatIfProps) {
  const [area = areas[0], setArea] = useState<string>();
  const [[from, until], setEdges] = useState([0, Infinity]);
  const first = Math.min(from, edges.length - 2);
  const last = clamp(until, first + 1, edges.length - 1);
  const standing = status.reservations.filter(
    ({ start, end }) => milliseconds(start) < edges.at(-1)! && milliseconds(end) > edges[0]!,
  );
  const times = (low: number, high: number) =>
    edges.slice(low, high).map((edge, i) => (
      <option key={low + i} value={low + i}>
        {shortClock(edge)}
      </option>
    ));
  const except = (name: string) => scenario.reserved.filter((row) => row.area !== name);

  function reserve() {
    const [start, end] = [first, last].map((index) => iso(edges[index]!));
    onChange({ ...scenario, reserved: [...except(area!), { area: area!, start: start!, end: end! }] });
  }

  function switchStanding(name: string, isOn: boolean) {
    const freed = scenario.freed.filter((other) => other !== name);
    onChange({ ...scenario, freed: isOn ? freed : [...freed, name] });
  }

  if (!area) {
    return (
      <fieldset>
        <legend>Reserve an area</legend>
        <p className="muted">
          There are no areas to reserve. Start the server with <code>--areas</code>.
        </p>
      </fieldset>
    );
  }
  return (
    <fieldset>
      <legend>
        Reserve an area{" "}
        {status.illustrative.includes("areas") && <span className="badge warn">illustrative</span>}
      </legend>
      <select aria-label="Area" value={area} onChange={(event) => setArea(event.target.value)}>
        {areas.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <div className="flow-pair">
        <label className="row muted">
          From
          <select value={first} onChange={(event) => setEdges([+event.target.value, until])}>
            {times(0, -1)}
          </select>
        </label>
        <label className="row muted">
          Until
          <select value={last} onChange={(event) => setEdges([from, +event.target.value])}>
            {times(first + 1, edges.length)}
          </select>
        </label>
      </div>
      <label className="flow-check">
        <input
          type="checkbox"
          checked={scenario.detour}
          onChange={(event) => onChange({ ...scenario, detour: event.target.checked })}
        />
        Send flights the shorter way round
      </label>
      <button onClick={reserve}>Switch on</button>
      <ul>
        {scenario.reserved.map((row) => (
          <Tried
            key={row.area}
            name={`${row.area} ${hours(row)}`}
            undo={() => onChange({ ...scenario, reserved: except(row.area) })}
          />
        ))}
      </ul>
      {[...new Set(standing.map((row) => row.area))].map((name) => (
        <label key={name} className="flow-check">
          <input
            type="checkbox"
            checked={!scenario.freed.includes(name)}
            onChange={(event) => switchStanding(name, event.target.checked)}
          />
          <span>
            <b className="mono">{name}</b> is reserved{" "}
            {standing
              .filter((row) => row.area === name)
              .map(hours)
              .join(", ")}
          </span>
        </label>
      ))}
    </fieldset>
  );
}

export function WhatIf(props: WhatIfProps) {
  const { scenario, onChange, children } = props;
  const isTried = scenario.merges.length + scenario.reserved.length + scenario.freed.length > 0;
  return (
    <Panel
      className="flow-what-if"
      title="What if"
      actions={
        <>
          <span className="muted small">Only you see this</span>
          <button aria-disabled={!isTried} onClick={() => onChange(NO_SCENARIO)}>
            Reset
          </button>
        </>
      }
    >
      <div className="stack">
        <Merging {...props} />
        <Reserving {...props} />
        {children}
      </div>
    </Panel>
  );
}
