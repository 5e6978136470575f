import { useEffect, useMemo, useRef, useState } from "react";
import { api, unwrap } from "../api/client";
import { useQuery } from "../api/useQuery";
import { aircraftOf } from "../live/aircraft";
import type { Alert } from "../live/alerts";
import { useLive, useSource, useStream } from "../live/context";
import type { Position } from "../map/view";
import { linkTo, useRoute } from "../shell/route";
import { FlightPanel } from "./FlightPanel";
import { Legend } from "./Legend";
import { Painter } from "./painter";
import "./radar.css";
import { Scope } from "./Scope";
import { Traffic } from "./Traffic";
import { matcher } from "./words";

const DETAIL_EVERY_MS = 1000;

const select = (flight: string | null) => location.replace(linkTo("radar", flight));

function useDetail(flight: string | null) {
  const source = useSource().id;
  const isTracked = useLive(
    ({ picture, lost }) => !lost && flight !== null && aircraftOf(picture).has(flight),
  );
  const run = useLive(({ picture }) => picture?.run);
  const isStill = useLive(
    ({ picture }) => picture?.feed.state === "paused" || picture?.feed.state === "ended",
  );
  const load = (signal: AbortSignal) =>
    unwrap(api.GET("/api/flight", { params: { query: { source, flight_id: flight! } }, signal }));
  const { data, error } = useQuery(
    isTracked ? load : null,
    [flight, run],
    isStill ? undefined : DETAIL_EVERY_MS,
  );
  const isLost = useLive(({ lost }) => lost);
  return {
    detail: data?.flight_id === flight ? data : undefined,
    error: isLost ? new Error("The server does not answer.") : error,
  };
}

export default function RadarScreen() {
  const { flight } = useRoute();
  const stream = useStream();

  const side = useRef<HTMLDivElement>(null);
  const [painter] = useState(() => new Painter());
  const [search, setSearch] = useState("");
  const [place, setPlace] = useState<Position & { flight: string }>();
  const matches = useMemo(() => (search.trim() ? matcher(search) : undefined), [search]);
  const { detail, error } = useDetail(flight);

  useEffect(() => {
    function onKey(event: KeyboardEvent) {
      const isTaken =
        document.querySelector(":popover-open") ||
        ((event.target as HTMLInputElement).type === "search" && search);
      if (event.key === "Escape" && !isTaken) select(null);
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [search]);
  // On a phone the flight's panel comes first, and the lists may have been scrolled.
  useEffect(() => void side.current?.scrollTo(0, 0), [flight]);

  function show(id: string, otherwise?: Position) {
    const where = aircraftOf(stream.current().picture).get(id) ?? otherwise;
    select(id);
    if (where) painter.reveal(where);
  }

  function showAlert({ flight_id: id, latitude, longitude }: Alert) {
    const raised = latitude === null || longitude === null ? undefined : { latitude, longitude, flight: id };
    setPlace(raised);
    show(id, raised);
  }

  return (
    <div className="radar">
      <Scope
        painter={painter}
        selected={flight}
        detail={detail}
        place={place?.flight === flight ? place : undefined}
        matches={matches}
        onSelect={select}
      />
      <div className="radar-side" ref={side}>
        <Traffic search={search} onSearch={setSearch} selected={flight} onSelect={show} onAlert={showAlert} />
        {flight === null ? (
          <Legend />
        ) : (
          <FlightPanel
            key={flight}
            flight={flight}
            detail={detail}
            error={error}
            onClose={() => select(null)}
          />
        )}
      </div>
    </div>
  );
}
