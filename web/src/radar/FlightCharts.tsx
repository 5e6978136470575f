import { memo } from "react";
import type { Schemas } from "../api/client";
import { Chart } from "../chart/Chart";
import { colours } from "../styles/theme";
import { number } from "../ui/format";

const HEIGHT = 116;

/** The altitude profile and the score, on one time axis. */
export const FlightCharts = memo(
  ({ detail, threshold }: { detail: Schemas["FlightDetail"]; threshold: number }) => {
    const { track, forecast, now_ms: now } = detail;
    const past = track.map((fix) => fix.time_ms);
    const ahead = forecast.map((point) => now + 1000 * point.horizon);
    const x = { kind: "time", min: past[0], max: ahead.at(-1) ?? now } as const;
    return (
      <>
        <Chart
          label="Altitude profile"
          gutter={6}
          height={HEIGHT}
          x={x}
          y={{ label: "Altitude, ft" }}
          markers={[{ value: now, label: "" }]}
          series={[
            { name: "Flown", x: past, y: track.map((fix) => fix.altitude), colour: colours.good },
            {
              name: "Forecast, with 90% band",
              x: ahead,
              y: forecast.map((point) => point.altitude),
              low: forecast.map((point) => point.altitude_low && Math.max(0, point.altitude_low)),
              high: forecast.map((point) => point.altitude_high),
              colour: colours.accent,
            },
          ].filter((one) => one.x.length)}
        />
        {track.some((fix) => fix.score !== null) ? (
          <Chart
            label="Score over time"
            gutter={6}
            height={HEIGHT}
            x={x}
            y={{
              label: "Anomaly score",
              min: 0,
              max: Math.ceil(Math.max(1.4 * threshold, ...track.map((fix) => fix.score ?? 0))),
            }}
            markers={[{ value: now, label: "" }]}
            thresholds={[{ value: threshold, label: `Threshold ${number(threshold, 1)}` }]}
            series={[{ name: "Score", x: past, y: track.map((fix) => fix.score), colour: colours.good }]}
          />
        ) : (
          <p className="muted small">No anomaly score yet: it needs some airborne track.</p>
        )}
      </>
    );
  },
);
