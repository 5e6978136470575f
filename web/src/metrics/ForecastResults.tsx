import { useState } from "react";
import type { Schemas } from "../api/client";
import { Chart } from "../chart/Chart";
import { colours } from "../styles/theme";
import { Choice } from "../ui/Choice";
import { number, percent, sentence, withUnit } from "../ui/format";
import { Panel } from "../ui/Panel";
import { Comparison, type Contender, contenders, distinct } from "./parts";

type Results = Schemas["ForecastResults"];
type Measure = "error_km" | "low_km" | "high_km" | "altitude_ft" | "radius_holds" | "band_holds";

function Landings({ results, models }: { results: Results; models: Contender[] }) {
  const who = (name: string) => models.find((model) => model.name === name) ?? { name };
  return (
    <Panel
      title="Landing time, from 40 NM"
      actions={<span className="badge warn">rule-made landings</span>}
      flush
    >
      <Comparison
        label="Landing time"
        heading="Model"
        rows={results.landings}
        who={(row) => who(row.model)}
        columns={[
          {
            title: "Mean error",
            value: (row) => row.error_s,
            format: (s) => withUnit(s, "s"),
            best: "lowest",
          },
          {
            title: "95% interval",
            value: (row) => row.low_s,
            format: (low, row) => `${number(low)}–${withUnit(row.high_s, "s")}`,
          },
          { title: "Foreseen", value: (row) => row.foreseen, format: (share) => percent(share, 1) },
          { title: "Landings", value: (row) => row.landings, format: (count) => number(count) },
        ]}
      />
    </Panel>
  );
}

export function ForecastResults({ results }: { results: Results }) {
  const phases = distinct(results.errors, (row) => row.phase);
  const [phase, setPhase] = useState(phases[0]!);
  const errors = results.errors.filter((row) => row.phase === phase);
  const horizons = distinct(errors, (row) => row.horizon);
  const names = results.errors.map((row) => row.model);
  // The two baselines share their altitudes, so one line would hide the other.
  const models = contenders(names, results.measured_as).map((one) => ({
    ...one,
    dashed: one.name === "constant-turn",
  }));
  const at = (model: Contender, horizon: number) =>
    errors.find((row) => row.model === model.name && row.horizon === horizon);
  const values = (model: Contender, measure: Measure) =>
    horizons.map((one) => at(model, one)?.[measure] ?? null);
  const lines = (measure: Measure) =>
    models.map((model) => ({ ...model, x: horizons, y: values(model, measure), dots: true }));
  const x = { label: "Horizon, s", min: 0 };

  return (
    <>
      <div className="metrics-choices">
        <Choice
          legend="Flight phase at issue"
          options={phases}
          value={phase}
          onChange={setPhase}
          label={sentence}
        />
      </div>
      <div className="columns">
        <div className="stack">
          <Panel title="Mean position error, km" flush>
            <Comparison
              label="Forecasters compared"
              heading="Model"
              rows={models}
              who={(model) => model}
              columns={horizons.map((horizon) => ({
                title: withUnit(horizon, "s"),
                value: (model: Contender) => at(model, horizon)?.error_km,
                format: (km) => number(km, 2),
                best: "lowest",
              }))}
            />
            <p className="metrics-note">
              The best is in bold. Each model made the same forecasts: {number(errors[0]?.forecasts)} at the
              shortest horizon.
            </p>
          </Panel>
          {results.landings.length > 0 && <Landings results={results} models={models} />}
        </div>
        <Panel
          title="Error by horizon"
          actions={<span className="muted small">Bands are 95% intervals</span>}
        >
          <Chart
            label="Mean position error by horizon"
            series={lines("error_km").map((line) => ({
              ...line,
              low: values(line, "low_km"),
              high: values(line, "high_km"),
            }))}
            x={x}
            y={{ label: "Mean error, km", min: 0 }}
            height={335}
          />
        </Panel>
      </div>
      <div className="columns">
        <Panel title="Altitude error">
          <Chart
            label="Mean altitude error by horizon"
            series={lines("altitude_ft")}
            x={x}
            y={{ label: "Mean error, ft", min: 0 }}
          />
        </Panel>
        {(["radius_holds", "band_holds"] as const).map((measure) => {
          const title = `How often the ${measure === "radius_holds" ? "radius" : "altitude band"} holds`;
          return (
            <Panel key={measure} title={title}>
              <Chart
                label={title}
                series={lines(measure)}
                x={x}
                y={{ label: "Share inside; the aim is 90%", max: 1, format: (share) => percent(share) }}
                thresholds={[{ value: 0.9, label: "", colour: colours.text }]}
              />
            </Panel>
          );
        })}
      </div>
    </>
  );
}
