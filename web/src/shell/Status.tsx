import { useLive } from "../live/context";
import { healthOf } from "../live/health";
import { clock, date, iso, number } from "../ui/format";

/** The feed's state and its clock. */
export function Status() {
  const live = useLive((all) => all);
  const { word, tone } = healthOf(live);
  const { feed, now_ms: now } = live.picture ?? {};
  const counts = feed && `${feed.name}: ${number(feed.fixes)} fixes, ${number(feed.dropped)} dropped`;
  return (
    <div className="status">
      <span className={`badge ${tone}`} role="status" aria-label="Feed" title={counts}>
        {word}
      </span>
      {now != null && (
        <time className="mono" dateTime={iso(now)}>
          <span className="muted wide-only">{date(now)} </span>
          <b>{clock(now)}</b>
          <span className="muted wide-only"> UTC</span>
        </time>
      )}
    </div>
  );
}

export function Outage() {
  const word = useLive((live) => healthOf(live).word);
  const problem = useLive((live) => healthOf(live).problem);
  return (
    problem && (
      <p className="banner outage" role="alert">
        <strong>{word}</strong> <span>{problem}</span>
      </p>
    )
  );
}
