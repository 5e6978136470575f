import { useMemo, useState } from "react";
import { iso, milliseconds, shortClock } from "../ui/format";
import { Panel } from "../ui/Panel";
import { Empty, Failure, Loading } from "../ui/states";
import { boardsOf, busiest, columnAt, edgesOf, type Level, type Measure, rowOf, type Spot } from "./board";
import { Detail, Hotspots } from "./Detail";
import { Effect } from "./Effect";
import { Flights } from "./Flights";
import "./flow.css";
import { Inputs } from "./Inputs";
import { Legend, Matrix } from "./Matrix";
import { type Answer, type Status, useFlights, useLoad, useStatus, useVolumes } from "./queries";
import { Routes } from "./Routes";
import { changeOf, NO_SCENARIO, reservationsIn, type Scenario } from "./scenario";
import { Toggles } from "./Toggles";
import { type Asked, basisOf, Notices, SPANS, Toolbar } from "./Toolbar";
import { WhatIf } from "./WhatIf";

const NONE: never[] = [];

export default function FlowScreen() {
  const { data: status, error, reload } = useStatus();
  if (!status) return error ? <Failure error={error} retry={reload} /> : <Loading />;
  if (!status.sectors) {
    return (
      <Empty title="There are no sectors to count">
        Start the server with <code>--sectors FILE</code>, in GeoJSON or OpenAir. The load is then counted
        from live forecasts, or from <code>--plans</code>.
      </Empty>
    );
  }
  return status.loading ? <Loading>Predicting the routes of the plans…</Loading> : <Flow status={status} />;
}

function Flow({ status }: { status: Status }) {
  const [chosen, setChosen] = useState<Asked>({
    basis: "predicted",
    measure: "occupancy",
    span: "6h",
    start: null,
  });
  const [scenario, setScenario] = useState(NO_SCENARIO);
  const asked: Asked = status.flights ? chosen : { ...chosen, basis: "forecasts" };
  const { basis, measure, span, start } = asked;
  const window =
    basis === "forecasts"
      ? { basis }
      : { basis, span, every: SPANS[span], start: start ? iso(start) : undefined };
  const change = changeOf(scenario, status.reservations);
  const { data: answer, error, loading, reload } = useLoad(window, change, status.revision);
  const ask = (part: Partial<Asked>) => setChosen({ ...chosen, ...part });

  return (
    <div className="flow" aria-busy={loading}>
      <Toolbar status={status} asked={asked} edges={answer && edgesOf(answer.before)} onChange={ask} />
      <Notices status={status} asked={asked} />
      {error && answer && (
        <p className="flow-notice bad" role="alert">
          <b>These counts are out of date.</b> {error.message}
        </p>
      )}
      {answer ? (
        <Desk
          {...{ status, answer, measure, scenario }}
          onMeasure={(measure) => ask({ measure })}
          onScenario={setScenario}
        />
      ) : error ? (
        <Failure error={error} retry={reload} />
      ) : (
        <Loading />
      )}
    </div>
  );
}

interface DeskProps {
  status: Status;
  answer: Answer;
  measure: Measure;
  scenario: Scenario;
  onMeasure: (measure: Measure) => void;
  onScenario: (scenario: Scenario) => void;
}

function Desk({ status, answer, measure, scenario, onMeasure, onScenario }: DeskProps) {
  const { basis, effect } = answer;
  const [before, after] = useMemo(() => boardsOf(answer.before, effect?.after, measure), [answer, measure]);
  const [side, setSide] = useState<"before" | "after">("after");
  const isAfter = Boolean(after) && side === "after";
  const board = isAfter ? after! : before;
  const placeOf = ({ row, column }: Spot) => ({ sector: row.sectors[0]!, time: board.edges[column]! });
  const [place, setPlace] = useState(() => placeOf(busiest(board)));
  const spot = { row: rowOf(board, place.sector)!, column: columnAt(board, place.time) };
  const [wantsConcerned, setWantsConcerned] = useState(false);
  const [flight, setFlight] = useState<string | null>(null);

  const listsConcerned =
    wantsConcerned && isAfter && Boolean(scenario.reserved.length + scenario.freed.length);
  const [from, until] = [board.edges[spot.column]!, board.edges[spot.column + 1]!];
  const focus = listsConcerned ? null : { sectors: spot.row.sectors, start: iso(from), end: iso(until) };
  const flights = useFlights(answer, isAfter, focus);
  const [volumes, areas] = [useVolumes("/api/sectors") ?? NONE, useVolumes("/api/flow/areas") ?? NONE];

  function pick(picked: Spot) {
    setPlace(placeOf(picked));
    setWantsConcerned(false);
  }

  function tryOut(next: Scenario) {
    const merged = next.merges.find(({ sectors }) => !scenario.merges.some((old) => old.sectors === sectors));
    if (merged) setPlace({ ...place, sector: merged.sectors[0]! });
    if (merged || next.reserved !== scenario.reserved) setWantsConcerned(!merged);
    setSide("after");
    onScenario(next);
  }

  const now = status.now ? milliseconds(status.now) : null;
  const isLive = basis === "forecasts";
  const unit =
    measure === "occupancy" ? "Flights at once" : isLive ? "Entries from now" : "Entries in the last hour";
  const hasCapacities = board.rows.some((row) => row.capacity !== null);
  const levels: Level[] =
    measure === "occupancy" ? ["light", "near", "possible", "over"] : ["light", "near", "over"];
  const [since, to] = listsConcerned ? [board.edges[0]!, board.edges.at(-1)!] : [from, until];
  const reserved = reservationsIn(isAfter ? scenario : NO_SCENARIO, status.reservations).filter(
    ({ start, end }) => milliseconds(start) < to && milliseconds(end) > since,
  );
  const compared = isAfter ? before : undefined;

  return (
    <div className="flow-desk">
      <Panel
        flush
        className="flow-load"
        title={
          <>
            Sector load <span className="muted flow-unit">{unit}</span>
          </>
        }
        actions={
          after && (
            <Toggles
              label="What-if"
              value={side}
              options={{ before: "Before", after: "After" }}
              onChange={setSide}
            />
          )
        }
      >
        <Matrix board={board} before={compared} spot={spot} now={now} onSpot={pick} />
        <footer>
          <Legend levels={hasCapacities ? levels : []} changes={isAfter} />
          <p>{basisOf(status, basis)}</p>
        </footer>
      </Panel>
      <div className="flow-beside">
        <Detail
          board={board}
          before={compared}
          spot={spot}
          unit={unit}
          now={isLive ? null : now}
          onSpot={pick}
        />
        <Hotspots
          board={board}
          hasCapacities={hasCapacities || board.hotspots.length > 0}
          onPick={(name, time, kind) => {
            pick({ row: board.rows.find((row) => row.name === name)!, column: columnAt(board, time) });
            onMeasure(kind);
          }}
        />
      </div>
      <div className="flow-side">
        <WhatIf
          {...{ status, volumes, measure, scenario }}
          board={after ?? before}
          row={spot.row}
          areas={[...new Set(areas.map(({ name }) => name))]}
          onChange={tryOut}
        >
          {after ? (
            <Effect
              {...{ status, answer, before, after, listsConcerned }}
              onListConcerned={(lists) => {
                setSide("after");
                setWantsConcerned(lists);
              }}
            />
          ) : (
            <p className="muted">
              Merge sectors or switch a reservation on, to compare the load before and after.
            </p>
          )}
        </WhatIf>
        {!after && <Inputs status={status} />}
      </div>
      <Routes
        {...{ basis, volumes, areas }}
        flights={flights.data?.flights ?? NONE}
        picked={flight}
        sectors={spot.row.sectors}
        reserved={reserved.map(({ area }) => area)}
        tried={listsConcerned ? scenario.reserved.map(({ area }) => area) : NONE}
        onPick={setFlight}
      />
      <Flights
        title={
          listsConcerned ? "Flights concerned" : `${spot.row.name} ${shortClock(from)}–${shortClock(until)}`
        }
        query={flights}
        picked={flight}
        stillCrossing={isAfter ? effect!.still_crossing : NONE}
        onPick={setFlight}
      />
    </div>
  );
}
