import { lazy, Suspense, useEffect, useMemo } from "react";
import { type Source, Watching } from "../live/context";
import { PictureStream } from "../live/stream";
import { sentence } from "../ui/format";
import { Empty, Loading } from "../ui/states";
import { Boundary } from "./Boundary";
import { Brand } from "./Brand";
import { ReplayBar } from "./ReplayBar";
import { linkTo, useRoute } from "./route";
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
  const { screen, flight } = useRoute();
  const Screen = SCREENS.get(screen);
  const { notice, refresh } = choice;
  const stream = useMemo(() => new PictureStream(source.id, refresh), [source.id, refresh]);
  const watching = useMemo(() => ({ source, stream }), [source, stream]);
  useEffect(() => stream.start(), [stream]);

  return (
    <Watching value={watching}>
      <div className="shell">
        <header className="shell-top">
          <Brand />
          <nav aria-label="Screens">
            {[...SCREENS.keys()].map((name) => (
              <a key={name} href={linkTo(name, flight)} aria-current={name === screen ? "page" : undefined}>
                {sentence(name)}
              </a>
            ))}
          </nav>
          <Sources choice={choice} />
          <Status />
        </header>
        <Outage />
        {notice && (
          <p className={notice.failed ? "banner failed" : "banner"} role={notice.failed ? "alert" : "status"}>
            <span>{notice.text}</span>
            {notice.failed && <button onClick={choice.dismiss}>Dismiss</button>}
          </p>
        )}
        <main>
          <Boundary key={`${source.id}/${screen}`}>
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
    </Watching>
  );
}
