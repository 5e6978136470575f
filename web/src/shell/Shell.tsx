import { lazy, Suspense, useEffect, useMemo } from "react";
import { AlertsProvider } from "../live/alerts";
import { type Source, Watching } from "../live/context";
import { PictureStream } from "../live/stream";
import { Empty, Loading } from "../ui/states";
import { Boundary } from "./Boundary";
import { Brand } from "./Brand";
import { Navigation } from "./Navigation";
import { ReplayBar } from "./ReplayBar";
import { useRoute } from "./route";
import { Sources } from "./Sources";
import { Outage, Status } from "./Status";
import type { SourceChoice } from "./useSourceChoice";

const SCREENS = new Map([
  ["radar", lazy(() => import("../radar/RadarScreen"))],
  ["simulator", lazy(() => import("../simulator/SimulatorScreen"))],
  ["flow", lazy(() => import("../flow/FlowScreen"))],
  ["metrics", lazy(() => import("../metrics/MetricsScreen"))],
]);

export function Shell({ source, choice }: { source: Source; choice: SourceChoice }) {
  const { screen } = useRoute();
  const Screen = SCREENS.get(screen);
  const { notice, refresh } = choice;
  const stream = useMemo(() => new PictureStream(source.id, refresh), [source.id, refresh]);
  const watching = useMemo(() => ({ source, stream }), [source, stream]);
  useEffect(() => stream.start(), [stream]);

  return (
    <Watching value={watching}>
      <AlertsProvider>
        <div className="shell">
          <header className="shell-top">
            <Brand />
            <Navigation screens={[...SCREENS.keys()]} />
            <Sources choice={choice} />
            <Status />
          </header>
          <Outage />
          {notice && (
            <p className={`banner ${notice.tone}`} role={notice.tone === "failed" ? "alert" : "status"}>
              <span>{notice.text}</span>
              {notice.tone !== "busy" && <button onClick={choice.dismiss}>Dismiss</button>}
            </p>
          )}
          <main>
            <Boundary key={`${source.id}/${source.name}/${screen}`}>
              <Suspense fallback={<Loading />}>
                {Screen ? <Screen /> : <Empty title="There is no such screen" />}
              </Suspense>
            </Boundary>
          </main>
          <footer className="shell-bottom">
            <ReplayBar key={source.id} />
            <p className="small muted">
              <b>Advisory only, not certified for separation.</b>{" "}
              {source.credit && `${source.credit.replace(/\.$/, "")}. `}
              Map: Natural Earth. <a href="licences.txt">Licences</a>
            </p>
          </footer>
        </div>
      </AlertsProvider>
    </Watching>
  );
}
