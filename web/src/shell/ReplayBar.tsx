import { type CSSProperties, useEffect, useState } from "react";
import { api, type Schemas, unwrap } from "../api/client";
import { usePicture, useSource } from "../live/context";
import { clamp } from "../ui/clamp";
import { clock, date, shortClock } from "../ui/format";
import { Icon } from "../ui/Icon";

const SPEEDS = [1, 2, 5, 10, 30, 60, 300];
const SEEK_DELAY_MS = 250;
const KEY_STEPS_S: Record<string, number> = { ArrowLeft: -60, ArrowRight: 60, PageDown: -600, PageUp: 600 };

export function ReplayBar() {
  const source = useSource().id;
  const picture = usePicture();
  const [problem, setProblem] = useState("");
  /** What the user has asked for, shown until a picture is newer than the server's answer. */
  const [asked, setAsked] = useState<Schemas["ReplayChange"]>({});
  const [answered, setAnswered] = useState(false);

  useEffect(() => {
    if (!Object.keys(asked).length) return;
    let isCurrent = true;
    const send = () =>
      unwrap(api.PATCH("/api/replay", { params: { query: { source } }, body: asked }))
        .then(
          () => setProblem(""),
          (error: Error) => setProblem(error.message),
        )
        .then(() => isCurrent && setAnswered(true));
    const timer = setTimeout(send, asked.seek_ms == null ? 0 : SEEK_DELAY_MS);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [asked, source]);

  useEffect(() => {
    if (!answered) return;
    setAsked({});
    setAnswered(false);
  }, [picture]);

  if (!picture?.replay) return null;
  const { start_ms: start, end_ms: end } = picture.replay;
  const now = asked.seek_ms ?? picture.now_ms ?? start;
  const speed = asked.speed ?? picture.replay.speed;
  const paused = asked.paused ?? (picture.replay.paused || picture.feed.state === "ended");
  const stamp = (time: number) =>
    (date(start) === date(end) ? "" : `${date(time).slice(5)} `) + shortClock(time);

  function ask(change: Schemas["ReplayChange"]) {
    setAsked(answered ? change : { ...asked, ...change });
    setAnswered(false);
  }
  const seek = (time: number) => ask({ seek_ms: clamp(time, start, end) });

  return (
    <div className="replay" role="group" aria-label="Replay">
      <button
        aria-label={paused ? "Play" : "Pause"}
        title={paused ? "Play" : "Pause"}
        onClick={() => ask({ paused: !paused })}
      >
        <Icon name={paused ? "play" : "pause"} />
      </button>
      <select aria-label="Speed" value={speed} onChange={(event) => ask({ speed: +event.target.value })}>
        {[...new Set([...SPEEDS, speed])]
          .sort((a, b) => a - b)
          .map((one) => (
            <option key={one} value={one}>
              {one}×
            </option>
          ))}
      </select>
      <span className={asked.seek_ms == null ? "mono muted" : "mono accent"}>
        {stamp(asked.seek_ms ?? start)}
      </span>
      <input
        type="range"
        aria-label="Replay time"
        aria-valuetext={`${date(now)} ${clock(now)} UTC`}
        min={start}
        max={end}
        step={1000}
        value={now}
        style={{ "--played": `${(100 * (now - start)) / (end - start || 1)}%` } as CSSProperties}
        onChange={(event) => seek(+event.target.value)}
        onKeyDown={(event) => {
          const seconds = KEY_STEPS_S[event.key];
          if (!seconds) return;
          event.preventDefault();
          seek(now + 1000 * seconds);
        }}
      />
      <span className="mono muted wide-only">{stamp(end)}</span>
      {problem && (
        <span className="bad" role="alert">
          {problem}
        </span>
      )}
    </div>
  );
}
