import { clock, date, milliseconds, number, shortClock } from "../ui/format";
import type { Basis, Measure } from "./board";
import type { Status } from "./queries";
import { Toggles } from "./Toggles";

/** The length of a period, for each span. */
export const SPANS = { "1h": "5m", "2h": "5m", "6h": "15m", "12h": "30m", "24h": "1h" };

export interface Asked {
  basis: Basis;
  measure: Measure;
  span: keyof typeof SPANS;
  /** Null follows the clock. */
  start: number | null;
}

interface ToolbarProps {
  status: Status;
  asked: Asked;
  edges?: number[];
  onChange: (change: Partial<Asked>) => void;
}

const list = new Intl.ListFormat("en-GB");

export function Toolbar({ status, asked, edges, onChange }: ToolbarProps) {
  const isLive = asked.basis === "forecasts";
  const [first, last] = [edges?.[0], edges?.at(-1)];
  const page = (way: number) => first && last && onChange({ start: first + (way * (last - first)) / 2 });
  return (
    <div className="flow-toolbar">
      {status.flights > 0 ? (
        <Toggles
          label="Count from"
          value={asked.basis}
          options={{ predicted: "Predicted routes", plans: "Plans", forecasts: "Live forecasts" }}
          onChange={(basis) => onChange({ basis })}
        />
      ) : (
        <span className="badge accent">No plans: counted from live forecasts</span>
      )}
      <Toggles
        label="Measure"
        value={asked.measure}
        options={{ occupancy: "Occupancy", entries: "Entries" }}
        onChange={(measure) => onChange({ measure })}
      />
      {!isLive && (
        <div className="row">
          <div className="flow-toggles" role="group" aria-label="Time">
            <button onClick={() => page(-1)}>Earlier</button>
            <button aria-pressed={asked.start === null} onClick={() => onChange({ start: null })}>
              Now
            </button>
            <button onClick={() => page(1)}>Later</button>
          </div>
          <select
            aria-label="Hours shown"
            value={asked.span}
            onChange={(event) => onChange({ span: event.target.value as Asked["span"] })}
          >
            {Object.keys(SPANS).map((span) => (
              <option key={span} value={span}>
                {parseInt(span)} h
              </option>
            ))}
          </select>
        </div>
      )}
      {first && last && (
        <span className="mono muted">
          {date(first)} {shortClock(first)}–{shortClock(last)} UTC
        </span>
      )}
      {status.illustrative.length > 0 && (
        <span className="badge warn flow-last">Illustrative {list.format(status.illustrative)}</span>
      )}
    </div>
  );
}

/** What is being counted, in a sentence. */
export function basisOf(status: Status, basis: Basis): string {
  const plans = `${number(status.flights)} ${status.flights === 1 ? "flight" : "flights"}`;
  if (basis === "forecasts") return "Only aircraft now in the air are counted, so later periods run low.";
  if (basis === "plans") return `${plans}, as filed.`;
  if (status.predicted_flights < status.flights) {
    return `${number(status.predicted_flights)} of ${plans} are predicted by ${status.model}; the rest keep their plans.`;
  }
  return status.predicts_from_plans
    ? `${plans}, predicted by ${status.model}.`
    : `${plans}. The model ${status.model} keeps filed plans as they are.`;
}

/** What the user must know before trusting the counts. */
export function Notices({ status, asked }: { status: Status; asked: Asked }) {
  const { now, first_at, last_at, held_back, files } = status;
  const isPast = now && last_at && milliseconds(last_at) < milliseconds(now);
  const isFar = now && first_at && milliseconds(first_at) - milliseconds(now) > parseInt(asked.span) * 3.6e6;
  return (
    <>
      {files.map(
        ({ role, error, read_at }) =>
          error && (
            <p key={role} className="flow-notice bad" role="alert">
              <b>The {role} were not updated.</b> {error}. Those read at {clock(read_at)} UTC stand.
            </p>
          ),
      )}
      {held_back.length > 0 && (
        <p className="flow-notice warn" role="status">
          <b>Posted updates hold back changes in the files</b> for {held_back.slice(0, 5).join(", ")}
          {held_back.length > 5 && " and more"}.
        </p>
      )}
      {asked.basis !== "forecasts" && asked.start === null && (isPast || isFar) && (
        <p className="flow-notice warn" role="status">
          <b>No plan is near the present</b> ({date(now)} {shortClock(now)} UTC), so the window opens on the
          first.
        </p>
      )}
      {files.some(({ notices }) => notices.length) && (
        <details className="flow-notice muted">
          <summary>Reading the files gave warnings</summary>
          {files
            .flatMap(({ notices }) => notices)
            .map((notice, i) => (
              <p key={i}>{notice}</p>
            ))}
        </details>
      )}
    </>
  );
}
