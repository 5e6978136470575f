import { useState } from "react";
import type { Schemas } from "../api/client";
import { Chart } from "../chart/Chart";
import { colours, faded } from "../styles/theme";
import { Choice } from "../ui/Choice";
import { number, percent, sentence, withUnit } from "../ui/format";
import { Panel } from "../ui/Panel";
import { ALONE, Comparison, type Contender, contenders, distinct, Name, Wide } from "./parts";

type Results = Schemas["AnomalyResults"];
type Figures = Schemas["VariantFigures"];

const GO_AROUNDS = "go-arounds";
const BENCHES: Record<string, string> = {
  sadar: "SADAR's bench",
  flyable: "Flyable bench",
  [GO_AROUNDS]: "Real go-arounds",
};
const THRESHOLDS: Record<string, string> = { "same data": "These tracks", validation: "Validation tracks" };
const SIMULATED = <span className="badge warn">simulated anomalies</span>;
const RULE_MADE = <span className="badge warn">rule-made labels</span>;

const area = (value?: number | null) => number(value, 3);
const share = (value?: number | null) => percent(value, 1);
const latency = (seconds?: number | null) => (seconds == null ? "missed" : withUnit(seconds, "s"));

/** How each measure is written, and how good it is from 0 to 1. */
const MEASURES = {
  Found: (row: Figures) => [percent(row.found), row.found],
  "ROC-AUC": (row: Figures) => [number(row.roc_auc, 2), 2 * row.roc_auc - 1],
  "PR-AUC": (row: Figures) => [number(row.pr_auc, 2), 2 * row.pr_auc - 1],
  Latency: (row: Figures) => [latency(row.latency_s), 1 - (row.latency_s ?? Infinity) / 400],
} satisfies Record<string, (row: Figures) => [string, number]>;
type Measure = keyof typeof MEASURES;

/** At its strongest, the text on it still has a contrast of 4.5. */
const heat = (level: number, colour: string = colours.accent) => ({
  background: faded(colour, 0.36 * Math.max(0, level)),
});

function Curves({ results, bench, detectors }: { results: Results; bench: string; detectors: Contender[] }) {
  const curves = detectors.flatMap((detector) =>
    results.curves
      .filter((curve) => curve.bench === bench && curve.detector === detector.name)
      .map((curve) => ({ ...detector, ...curve })),
  );
  const axis = (label: string) => ({ label, min: 0, max: 1, format: (value: number) => percent(value) });
  const badge = bench === GO_AROUNDS ? RULE_MADE : SIMULATED;
  return (
    <div className="columns">
      <Panel title="ROC curves" actions={badge}>
        <Chart
          label="ROC curves"
          series={curves.map((curve) => ({ ...curve, x: curve.false_alarms, y: curve.found }))}
          x={axis("False alarms")}
          y={axis("Found")}
          height={270}
        />
      </Panel>
      <Panel title="Precision and recall" actions={badge}>
        <Chart
          label="Precision-recall curves"
          series={curves.map((curve) => ({ ...curve, x: curve.found, y: curve.precision }))}
          x={axis("Recall")}
          y={axis("Precision")}
          height={270}
        />
        {bench !== GO_AROUNDS && (
          <p className="muted small">
            All variants are pooled. Precision is for equal numbers of injected and normal windows.
          </p>
        )}
      </Panel>
    </div>
  );
}

function Matrix({ detector, rows }: { detector: Contender; rows: Schemas["ConfusionRow"][] }) {
  return (
    <table className="metrics-matrix">
      <caption>
        <Name {...detector} />
      </caption>
      <thead>
        <tr>
          <td />
          <th scope="col">Flagged</th>
          <th scope="col">Passed</th>
        </tr>
      </thead>
      <tbody>
        {rows.map(({ truth, flagged, passed }) => (
          <tr key={truth}>
            <th scope="row">{sentence(truth)}</th>
            {[flagged, passed].map((count, place) => {
              const isRight = (truth === "injected") === (place === 0);
              return (
                <td
                  key={place}
                  style={heat(count / (flagged + passed), isRight ? colours.accent : colours.bad)}
                >
                  {number(count)} <small>{share(count / (flagged + passed))}</small>
                </td>
              );
            })}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function ByType({ rows, detectors }: { rows: Figures[]; detectors: Contender[] }) {
  const [measure, setMeasure] = useState<Measure>("Found");
  const measures = Object.keys(MEASURES) as Measure[];
  return (
    <Panel
      title={<>By anomaly type {SIMULATED}</>}
      actions={<Choice legend="Measure" bare options={measures} value={measure} onChange={setMeasure} />}
      flush
    >
      <Wide label="Results by anomaly type">
        <thead>
          <tr>
            <th scope="col">Variant</th>
            {detectors.map(({ name, isLoaded }) => (
              <th key={name} scope="col" className={isLoaded ? "metrics-heat accent" : "metrics-heat"}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {distinct(rows, (row) => row.variant).map((variant) => (
            <tr key={variant}>
              <th scope="row">{sentence(variant)}</th>
              {detectors.map(({ name }) => {
                const row = rows.find((one) => one.variant === variant && one.detector === name);
                const [text, level] = row ? MEASURES[measure](row) : ["", 0];
                return (
                  <td key={name} className="metrics-heat mono" style={heat(level)}>
                    {text}
                  </td>
                );
              })}
            </tr>
          ))}
        </tbody>
      </Wide>
    </Panel>
  );
}

function Bench(props: { results: Results; bench: string; threshold: string; detectors: Contender[] }) {
  const { results, bench, threshold } = props;
  const isChosen = (row: { bench: string; threshold_from: string }) =>
    row.bench === bench && row.threshold_from === threshold;
  const figures = results.benches.filter(isChosen);
  // Where the checks for frozen and bad positions add nothing, the score alone would repeat a row.
  const areas = (name: string) =>
    figures.flatMap((row) => (row.detector === name ? area(row.roc_auc) : [])).join();
  const detectors = props.detectors.filter(
    ({ name }) => !name.endsWith(ALONE) || areas(name) !== areas(name.replace(ALONE, "")),
  );
  const overall = detectors.flatMap((detector) =>
    figures
      .filter((row) => row.variant === "all" && row.detector === detector.name)
      .map((row) => ({ ...row, ...detector })),
  );
  return (
    <>
      <Panel title="Detectors compared" actions={SIMULATED} flush>
        <Comparison
          label="Detectors compared"
          heading="Detector"
          rows={overall}
          who={(row) => row}
          columns={[
            { title: "ROC-AUC", value: (row) => row.roc_auc, format: area, best: "highest" },
            { title: "PR-AUC", value: (row) => row.pr_auc, format: area, best: "highest" },
            { title: "Found", value: (row) => row.found, format: share, best: "highest" },
            { title: "False alarms", value: (row) => row.false_alarms, format: share },
            { title: "Median latency", value: (row) => row.latency_s, format: latency, best: "lowest" },
          ]}
        />
        <p className="metrics-note">
          The best is in bold. A latency reads “missed” if under half were found.{" "}
          {detectors.some(({ dashed }) => dashed) &&
            " “Score alone” is without the checks for frozen and bad positions."}
        </p>
      </Panel>
      <Curves results={results} bench={bench} detectors={detectors} />
      <ByType rows={figures.filter((row) => row.variant !== "all")} detectors={detectors} />
      <Panel title="Confusion matrices, in windows" actions={SIMULATED}>
        <div className="metrics-matrices">
          {detectors.map((detector) => (
            <Matrix
              key={detector.name}
              detector={detector}
              rows={results.confusion.filter((row) => isChosen(row) && row.detector === detector.name)}
            />
          ))}
        </div>
      </Panel>
    </>
  );
}

function GoArounds({ results, detectors }: { results: Results; detectors: Contender[] }) {
  const figures = (name: string, by: string) =>
    results.go_arounds.find((row) => row.detector === name && row.by === by);
  const flights = results.go_arounds.find((row) => row.by === "flight");
  return (
    <>
      <Panel title="Detectors compared" actions={RULE_MADE} flush>
        <Comparison
          label="Detectors compared"
          heading="Detector"
          rows={detectors.filter(({ name }) => figures(name, "flight"))}
          who={(row) => ({ ...row, dashed: false })}
          columns={["flight", "window"].flatMap((by) =>
            (["roc_auc", "pr_auc"] as const).map((key) => ({
              title: `${key.toUpperCase().replace("_", "-")} by ${by}`,
              value: ({ name }: Contender) => figures(name, by)?.[key],
              format: area,
              best: "highest" as const,
            })),
          )}
        />
        <p className="metrics-note">
          {number(flights?.go_arounds)} flights that a rule marks as go-arounds, against{" "}
          {number(flights?.others)} others. Only the score counts. The curves are by flight.
        </p>
      </Panel>
      <Curves
        results={results}
        bench={GO_AROUNDS}
        detectors={detectors.map((one) => ({ ...one, dashed: false }))}
      />
    </>
  );
}

export function AnomalyResults({ results }: { results: Results }) {
  const benches = Object.keys(BENCHES).filter((name) => results.curves.some((curve) => curve.bench === name));
  const thresholds = distinct(results.benches, (row) => row.threshold_from);
  const [bench, setBench] = useState(benches[0]!);
  const [threshold, setThreshold] = useState(thresholds[0]!);
  const names = results.benches.map((row) => row.detector);
  const detectors = contenders(names, results.measured_as);
  return (
    <>
      <div className="metrics-choices">
        <Choice
          legend="Test"
          options={benches}
          value={bench}
          onChange={setBench}
          label={(name) => BENCHES[name]!}
        />
        {bench !== GO_AROUNDS && (
          <Choice
            legend="The threshold flags 1% of the normal windows in"
            options={thresholds}
            value={threshold}
            onChange={setThreshold}
            label={(name) => THRESHOLDS[name] ?? name}
          />
        )}
      </div>
      {bench === GO_AROUNDS ? (
        <GoArounds results={results} detectors={detectors} />
      ) : (
        <Bench results={results} bench={bench} threshold={threshold} detectors={detectors} />
      )}
    </>
  );
}
