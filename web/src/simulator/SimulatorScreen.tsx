import { useState } from "react";
import { api, ApiError, type Schemas, unwrap } from "../api/client";
import { rested, useQuery } from "../api/useQuery";
import { useSource } from "../live/context";
import { useRoute } from "../shell/route";
import { Empty, Failure, Loading } from "../ui/states";
import { Controls } from "./Controls";
import { Alerts, Charts, Verdict } from "./Outcome";
import { benchSetting, isSparse, type Result, type Settings } from "./settings";
import "./simulator.css";
import { TrackMap } from "./TrackMap";

const FIRST_ANOMALY = "orbit";
/** Fixes a minute apart cannot show an orbit, but they do show a freeze. */
const FIRST_SPARSE_ANOMALY = "freeze";
const LIST_EVERY_MS = 30_000;
const WAITING_EVERY_MS = 2_000;

function Simulator({ choices }: { choices: Schemas["SimulatorChoices"] }) {
  const source = useSource().id;
  const selected = useRoute().flight ?? undefined;
  const kindOf = (name: string) => choices.anomalies.find((kind) => kind.name === name)!;
  const [settings, setSettings] = useState<Settings>({
    ...benchSetting(kindOf(FIRST_ANOMALY)),
    side: 1,
    flight_id: selected,
  });
  const { data, error, loading, reload } = useQuery(
    rested((signal) =>
      unwrap(api.GET("/api/simulator/simulation", { params: { query: { source, ...settings } }, signal })),
    ),
    [settings],
  );
  // A flight that was selected on the radar may be too short, and the screen should still open with a result.
  const [refusal, setRefusal] = useState<string>();
  if (!data && !refusal && selected && error instanceof ApiError && [404, 422].includes(error.status)) {
    setRefusal(`The selected flight cannot be used: ${error.message}.`);
    setSettings({ ...settings, flight_id: undefined });
  }
  const ofChosen =
    data?.flight.flight_id === (settings.flight_id ?? data?.flight.flight_id) ? data : undefined;

  // What the server picked stays while the rest is changed.
  const change = (changed: Partial<Settings>) =>
    setSettings({
      flight_id: ofChosen?.flight.flight_id,
      at_ms: ofChosen?.onset_ms,
      ...Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined)),
      ...changed,
    } as Settings);

  // Only the first result tells how far apart the fixes are.
  const [passedOver, setPassedOver] = useState<Result | null>();
  if (data && passedOver === undefined) {
    const isUnsuited = data.anomaly === FIRST_ANOMALY && isSparse(data) && !data.repeats_positions;
    setPassedOver(isUnsuited ? data : null);
    if (isUnsuited) change(benchSetting(kindOf(FIRST_SPARSE_ANOMALY)));
  }

  return (
    <div className="simulator" aria-busy={loading}>
      <Controls
        choices={choices}
        settings={settings}
        result={ofChosen}
        loading={loading}
        note={settings.flight_id ? undefined : refusal}
        onChange={change}
      />
      {data && data !== passedOver && !error ? (
        <>
          <Verdict result={data} kind={kindOf(data.anomaly)} />
          <TrackMap result={data} />
          <Alerts result={data} />
          <Charts result={data} />
        </>
      ) : (
        <div className="panel simulator-state">
          {error ? <Failure error={error} retry={reload} /> : <Loading>Simulating…</Loading>}
        </div>
      )}
    </div>
  );
}

export default function SimulatorScreen() {
  const source = useSource().id;
  const [started, setStarted] = useState(false);
  const { data, error, reload } = useQuery(
    (signal) => unwrap(api.GET("/api/simulator", { params: { query: { source } }, signal })),
    [source],
    started ? LIST_EVERY_MS : WAITING_EVERY_MS,
  );
  if (data?.flights.length && !started) setStarted(true);
  if (data && started) return <Simulator choices={data} />;
  if (error) return <Failure error={error} retry={reload} />;
  if (!data) return <Loading />;
  return (
    <Empty title="No flight is long enough yet">
      The simulator changes a real flight, and needs one with 6 unbroken minutes in the air.
    </Empty>
  );
}
