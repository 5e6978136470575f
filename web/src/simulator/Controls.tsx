import { useState } from "react";
import type { Schemas } from "../api/client";
import { Choice } from "../ui/Choice";
import { clock, sentence } from "../ui/format";
import { Panel } from "../ui/Panel";
import { benchSetting, flightName, type Result, type Settings, strengthText } from "./settings";

const BENCHES: Record<string, string> = { flyable: "Flyable anomalies", sadar: "SADAR's anomalies" };
const ONSET_STEP_MS = 10_000;

type Flight = Schemas["Candidate"];

interface ControlsProps {
  choices: Schemas["SimulatorChoices"];
  settings: Settings;
  /** The last result, if it is of the chosen flight. */
  result?: Result;
  loading: boolean;
  note?: string;
  onChange: (change: Partial<Settings>) => void;
}

function FlightPicker(props: { flights: Flight[]; chosen?: Flight; onPick: (id: string) => void }) {
  const { flights, chosen, onPick } = props;
  const [search, setSearch] = useState("");
  const label = (flight: Flight) => [flightName(flight), flight.typecode].filter(Boolean).join(" · ");
  const matching = (text: string) =>
    flights.filter((one) =>
      `${label(one)} ${one.flight_id}`.toLowerCase().includes(text.trim().toLowerCase()),
    );
  const found = matching(search).sort((a, b) => label(a).localeCompare(label(b)));
  const isListed = found.some((flight) => flight.flight_id === chosen?.flight_id);
  return (
    <div className="simulator-flight">
      <label className="field">
        Flight
        <select value={chosen?.flight_id ?? ""} onChange={(event) => onPick(event.target.value)}>
          {!chosen && <option value="">…</option>}
          {[...(chosen && !isListed ? [chosen] : []), ...found].map((flight) => (
            <option key={flight.flight_id} value={flight.flight_id}>
              {label(flight)}
            </option>
          ))}
        </select>
      </label>
      <label className="field">
        <span aria-live="polite">{search ? `Search: ${found.length} found` : "Search"}</span>
        <input
          type="search"
          placeholder="Callsign"
          value={search}
          onChange={({ target: { value } }) => {
            setSearch(value);
            const first = matching(value)[0];
            if (value && first) onPick(first.flight_id);
          }}
        />
      </label>
    </div>
  );
}

interface SliderProps {
  label: string;
  span: readonly number[];
  value: number;
  text: string;
  onChange: (value: number) => void;
}

function Slider({ label, span: [min, max, step], value, text, onChange }: SliderProps) {
  return (
    <label className="field simulator-slider">
      <span>{label}</span>
      <span className="mono" aria-hidden>
        {text}
      </span>
      <input
        type="range"
        {...{ min, max, step, value }}
        aria-valuetext={text}
        onChange={(event) => onChange(event.target.valueAsNumber)}
      />
    </label>
  );
}

export function Controls({
  choices: { anomalies, flights },
  settings,
  result,
  loading,
  note,
  onChange,
}: ControlsProps) {
  const kind = anomalies.find((one) => one.name === settings.anomaly)!;
  const { flight_id } = settings;
  const asked = flight_id === undefined ? undefined : { flight_id, callsign: null, typecode: null };
  const chosen = result?.flight ?? flights.find((flight) => flight.flight_id === flight_id) ?? asked;
  const onset = settings.at_ms ?? result?.onset_ms;
  return (
    <Panel title="Inject an anomaly" className="simulator-controls">
      <div className="stack">
        <FlightPicker
          flights={flights}
          chosen={chosen}
          onPick={(id) => id !== chosen?.flight_id && onChange({ flight_id: id, at_ms: undefined })}
        />
        {note && <p className="warn small">{note}</p>}
        {Object.entries(BENCHES).map(([bench, legend]) => (
          <Choice
            key={bench}
            legend={legend}
            options={anomalies.filter((one) => one.bench === bench)}
            value={kind}
            label={(one) => sentence(one.name)}
            onChange={(one) => onChange(benchSetting(one))}
          />
        ))}
        <p className="simulator-description">{kind.description}</p>
        {kind.sides && (
          <Choice
            legend="Direction"
            options={[0, 1]}
            value={settings.side}
            label={(side) => sentence(kind.sides![side]!)}
            onChange={(side) => onChange({ side })}
          />
        )}
        {kind.span && (
          <>
            <Choice
              legend="Strengths on the bench"
              options={kind.benched}
              value={settings.strength}
              label={(strength) => strengthText(kind, strength)}
              onChange={(strength) => onChange({ strength })}
            />
            <Slider
              label="Strength"
              span={kind.span}
              value={settings.strength}
              text={strengthText(kind, settings.strength)}
              onChange={(strength) => onChange({ strength })}
            />
          </>
        )}
        {result && onset !== undefined && (
          <Slider
            label="Onset"
            span={[result.first_onset_ms, result.last_onset_ms, ONSET_STEP_MS]}
            value={onset}
            text={`${clock(loading ? onset : result.onset_ms)} UTC`}
            onChange={(at_ms) => onChange({ at_ms })}
          />
        )}
        <p className="simulator-note muted small">
          The changed track is simulated. It is scored apart from the real traffic, and never enters the alert
          history.
        </p>
      </div>
    </Panel>
  );
}
