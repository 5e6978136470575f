import { useState } from "react";
import { api, type Schemas, unwrap } from "../api/client";
import { useQuery } from "../api/useQuery";
import { useSource } from "../live/context";
import { Choice } from "../ui/Choice";
import { number } from "../ui/format";
import { Facts } from "../ui/Panel";
import { Empty, Loaded } from "../ui/states";
import { AnomalyResults } from "./AnomalyResults";
import { ForecastResults } from "./ForecastResults";
import "./metrics.css";
import { MeasuredOn } from "./parts";
import { RouteResults } from "./RouteResults";

type Model = Schemas["ModelMetrics"];
type Results = Model["results"][number];

const KINDS = { anomaly: "Anomalies", forecast: "Forecasts", route: "Routes" };

/** What the data is, up to the first comma or full stop. */
const shortly = (results: Results) => results.data.about.split(/[,.] /)[0]!.slice(0, 60);

function Figures({ results }: { results: Results }) {
  if (results.kind === "anomaly") return <AnomalyResults results={results} />;
  return results.kind === "forecast" ? (
    <ForecastResults results={results} />
  ) : (
    <RouteResults results={results} />
  );
}

function Unmeasured({ model, reload }: { model: Model; reload: () => void }) {
  return (
    <div className="panel">
      <Empty title={`${model.name} has no stored results`}>
        <div className="stack">
          <p>
            {model.digest
              ? "Run this in the model's folder, on tracks that it was not trained on:"
              : "It has no model file to keep them beside. This prints them:"}
          </p>
          <code>{model.command}</code>
          {model.training.credit && <p className="small">Its training data: {model.training.credit}</p>}
          {model.digest && (
            <p>
              <button onClick={reload}>Look again</button>
            </p>
          )}
        </div>
      </Empty>
    </div>
  );
}

function Metrics({ models, reload }: { models: Model[]; reload: () => void }) {
  const kinds = models.map((model) => model.kind);
  const [kind, setKind] = useState(kinds[0]!);
  const [file, setFile] = useState<string>();
  const model = models.find((one) => one.kind === kind)!;
  const results = model.results.find((one) => one.file === file) ?? model.results[0];
  const { architecture, first_day, last_day, flights, held_out_flights } = model.training;
  return (
    <div className="page metrics">
      <section className="panel metrics-model" aria-label="Loaded model">
        <div className="metrics-choices">
          <Choice
            legend="Kind of model"
            bare
            options={kinds}
            value={kind}
            onChange={setKind}
            label={(one) => KINDS[one]}
          />
          <Facts
            facts={{
              "Loaded model": <span className="accent">{model.name}</span>,
              Architecture: architecture,
              "Trained on": flights == null ? null : `${number(flights)} flights`,
              "Held out": held_out_flights == null ? null : `${number(held_out_flights)} flights`,
              "Training days": first_day && `${first_day} to ${last_day}`,
              Digest: model.digest?.slice(0, 10),
            }}
          />
        </div>
        {results && (
          <div className="metrics-source">
            <MeasuredOn results={results} />
            {model.results.length > 1 && (
              <Choice
                legend="Measured on"
                bare
                options={model.results}
                value={results}
                onChange={(one) => setFile(one.file)}
                label={shortly}
              />
            )}
          </div>
        )}
        {Object.entries(model.refused).map(([name, why]) => (
          <p key={name} className="warn">
            Not shown: <code>{name}</code> {why}.
          </p>
        ))}
      </section>
      {results ? (
        <Figures key={results.file} results={results} />
      ) : (
        <Unmeasured model={model} reload={reload} />
      )}
    </div>
  );
}

export default function MetricsScreen() {
  const source = useSource().id;
  const query = useQuery(
    (signal) => unwrap(api.GET("/api/metrics", { params: { query: { source } }, signal })),
    [source],
  );
  return <Loaded query={query}>{(models) => <Metrics models={models} reload={query.reload} />}</Loaded>;
}
