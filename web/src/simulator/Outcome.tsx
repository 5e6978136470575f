import type { Schemas } from "../api/client";
import { Chart, type Series } from "../chart/Chart";
import { colours } from "../styles/theme";
import { clock, number, sentence, UNKNOWN } from "../ui/format";
import { Facts, Panel } from "../ui/Panel";
import { flightName, isSparse, type Kind, type Result, stepS, strengthText } from "./settings";
import { FLOWN, SIMULATED } from "./TrackMap";

type Track = Schemas["ScoredTrack"];

const sinceOnset = (result: Result, ms: number) => (ms - result.onset_ms) / 1000;
/** Ticks of one width keep the charts' time axes in line. */
const aligned = (digits: number) => (value: number) => number(value, digits).padStart(6);
const signed = (seconds: number) => `${seconds > 0 ? "+" : ""}${number(seconds)}`;

function peak(result: Result, track: Track): string {
  const after = track.score.filter((score, i) => score !== null && track.time_ms[i]! > result.onset_ms);
  return after.length ? number(Math.max(...(after as number[])), 2) : UNKNOWN;
}

export function Verdict({ result, kind }: { result: Result; kind: Kind }) {
  const { latency_s, flown, simulated } = result;
  const change = kind.span ? `${kind.name} anomaly of ${strengthText(kind, result.strength)}` : kind.name;
  return (
    <section className="panel simulator-verdict" aria-label="Result">
      <div role="status">
        <h2 className={latency_s === null ? "warn" : "accent"}>
          {latency_s === null ? "Missed" : `Detected after ${number(latency_s)} s`}
        </h2>
        <p className="muted">
          Simulated {change} on <b>{flightName(result.flight)}</b>, from {clock(result.onset_ms)} UTC
        </p>
      </div>
      <Facts
        facts={{
          "Simulated peak": peak(result, simulated.track),
          "Flown peak": peak(result, flown.track),
          Threshold: number(result.threshold, 2),
          Detector: result.model,
        }}
      />
    </section>
  );
}

export function Charts({ result }: { result: Result }) {
  const x = { min: -result.lasts_s, max: result.lasts_s, format: signed };
  // The line of an early alert would cross the label.
  const onset = { value: 0, label: (result.latency_s ?? Infinity) < 100 ? "" : "onset" };
  const alert =
    result.latency_s === null ? [] : [{ value: result.latency_s, label: "alert", colour: colours.bad }];

  function both(column: "score" | "altitude" | "groundspeed"): Series[] {
    const line = ({ track }: Result["flown"], from: number) => {
      const [seconds, values] = [track.time_ms.map((ms) => sinceOnset(result, ms)), track[column]];
      // A score stands until the next one, and the fixes between would draw it as stairs.
      const isNew = (i: number) =>
        column !== "score" || !seconds[i] || values[i] !== values[i - 1] || i === values.length - 1;
      const rows = [...values.keys()].filter((i) => seconds[i]! >= from && isNew(i));
      return { x: rows.map((i) => seconds[i]!), y: rows.map((i) => values[i]!) };
    };
    return [
      { name: "Flown", ...line(result.flown, -Infinity), colour: FLOWN },
      { name: "Simulated", ...line(result.simulated, 0), colour: SIMULATED, dashed: true },
    ].map((one) =>
      one.y.filter((value) => value !== null).length > 1
        ? one
        : { ...one, name: `${one.name} (none after the onset)` },
    );
  }

  const [scores, altitudes] = [both("score"), both("altitude")];
  // A few feet below zero must not round the axis down by thousands.
  const lowest = Math.min(...altitudes.flatMap((one) => one.y.filter((feet) => feet !== null)));
  const highest = Math.max(result.threshold, ...scores.flatMap((one) => one.y.map(Number)));
  return (
    <Panel title="Score and profile" className="simulator-charts">
      <div className="stack">
        <Chart
          label="The score of the flown and the simulated track"
          series={scores}
          x={x}
          y={{ label: "Score", format: aligned(2), min: 0, max: Math.ceil(highest + 0.4) }}
          thresholds={[{ value: result.threshold, label: "threshold" }]}
          markers={[onset, ...alert]}
          height={240}
        />
        <Chart
          label="The altitude of the flown and the simulated track"
          series={altitudes}
          x={x}
          y={{ label: "Altitude, ft", min: lowest < 0 ? lowest : undefined, whole: true, format: aligned(0) }}
          markers={[{ ...onset, label: "" }]}
          height={140}
        />
        <Chart
          label="The ground speed of the flown and the simulated track"
          series={both("groundspeed")}
          x={{ ...x, label: "Seconds from the onset" }}
          y={{ label: "Ground speed, kt", whole: true, format: aligned(0) }}
          markers={[{ ...onset, label: "" }]}
          height={156}
        />
      </div>
    </Panel>
  );
}

export function Alerts({ result }: { result: Result }) {
  const caused = result.simulated.alerts.filter((alert) => alert.caused);
  const alerts = [...caused, ...result.flown.alerts].sort((a, b) => a.raised_ms - b.raised_ms);
  return (
    <Panel title="Alerts" className="simulator-alerts">
      <ul className="stack">
        {!caused.length && (
          <li className="muted">
            The simulated change raised no alert within {result.lasts_s / 60} minutes.
            {isSparse(result) &&
              ` This flight has a fix only about every ${number(stepS(result))} s, which leaves the detector little to go on.`}
            {result.anomaly === "freeze" &&
              result.repeats_positions &&
              " This source repeats a position when it loses contact, so a freeze cannot be told from that."}
          </li>
        )}
        {alerts.map((alert, i) => (
          <li key={i}>
            <div className="row">
              <span className="mono">{signed(sinceOnset(result, alert.raised_ms))} s</span>
              <b className={alert.caused ? "bad" : undefined}>{sentence(alert.kind)}</b>
              <span className="badge" style={{ color: alert.caused ? SIMULATED : FLOWN }}>
                {alert.caused ? "simulated" : "as flown"}
              </span>
            </div>
            <p className="muted">{alert.reason}</p>
          </li>
        ))}
      </ul>
    </Panel>
  );
}
