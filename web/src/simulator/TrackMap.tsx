import { useCallback, useMemo } from "react";
import type { Schemas } from "../api/client";
import { strokeLine } from "../map/lines";
import { MapView } from "../map/MapView";
import type { Draw } from "../map/surface";
import { boundsOf, type Position } from "../map/view";
import { colours } from "../styles/theme";
import { Panel } from "../ui/Panel";
import type { Result } from "./settings";

export const FLOWN = colours.good;
export const SIMULATED = colours.pink;

const FITTED_BEFORE_MS = 90_000;

function positions({ time_ms, latitude, longitude }: Schemas["ScoredTrack"], from = 0): Position[] {
  return time_ms.flatMap((ms, i) => (ms < from ? [] : { latitude: latitude[i]!, longitude: longitude[i]! }));
}

export function TrackMap({ result }: { result: Result }) {
  const flown = useMemo(() => positions(result.flown.track), [result]);
  const simulated = useMemo(() => positions(result.simulated.track, result.onset_ms), [result]);

  const draw = useCallback<Draw>(
    (context, view) => {
      const dot = (at: Position, radius: number, stroke: string, fill: string) => {
        context.beginPath();
        context.arc(...view.project(at), radius, 0, 2 * Math.PI);
        Object.assign(context, { strokeStyle: stroke, fillStyle: fill, lineWidth: 2 });
        context.fill();
        context.stroke();
      };
      strokeLine(context, view.projectLine(flown), FLOWN, 2);
      dot(flown.at(-1)!, 3.5, FLOWN, FLOWN);
      strokeLine(context, view.projectLine(simulated), SIMULATED, 3, [7, 5]);
      dot(simulated.at(-1)!, 3.5, SIMULATED, SIMULATED);
      dot(simulated[0]!, 5, colours.text, colours.sea);
      const first = result.simulated.alerts.find((alert) => alert.caused);
      if (first) dot(first, 9, colours.bad, "transparent");
    },
    [result, flown, simulated],
  );

  const key = (
    <ul className="simulator-key">
      <li>
        <i style={{ borderTop: `2px solid ${FLOWN}` }} /> Flown
      </li>
      <li>
        <i style={{ borderTop: `3px dashed ${SIMULATED}` }} /> Simulated
      </li>
      <li>
        <i className="ring" /> Onset
      </li>
      {result.latency_s !== null && (
        <li>
          <i className="ring bad" /> First alert
        </li>
      )}
    </ul>
  );
  return (
    <Panel title="Tracks" actions={key} className="simulator-map" flush>
      <MapView
        label="The flown track, and the simulated one beside it"
        fit={boundsOf([...positions(result.flown.track, result.onset_ms - FITTED_BEFORE_MS), ...simulated])}
        fitKey={result}
        draw={draw}
      />
    </Panel>
  );
}
