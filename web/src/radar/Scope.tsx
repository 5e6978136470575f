import { useEffect, useMemo, useState } from "react";
import { useLive, useSource, useStream } from "../live/context";
import { type Health, healthOf } from "../live/health";
import { MapView } from "../map/MapView";
import { useSectors } from "../map/useSectors";
import { boundsOf, type Bounds } from "../map/view";
import { number } from "../ui/format";
import { Icon } from "../ui/Icon";
import { type Layer, LAYER_NAMES, useHiddenLayers } from "./layers";
import type { Painter, Scene } from "./painter";

const spanOf = ({ west, east, south, north }: Bounds) => ((east - west + 360) % 360) + north - south;

/** Where the traffic is. A live feed's first aircraft say little about that, so it grows, but seldom. */
function useHome(): Bounds | null {
  const { bounds } = useSource();
  const stream = useStream();
  const hasTraffic = useLive(({ picture }) => !!picture?.aircraft.flight_id.length);
  const [home, setHome] = useState<Bounds | null>(bounds);
  if (home && bounds && spanOf(bounds) > 1.5 * spanOf(home)) setHome(bounds);
  if (!home && hasTraffic) {
    const { latitude, longitude } = stream.current().picture!.aircraft;
    setHome(boundsOf(latitude.map((one, i) => ({ latitude: one, longitude: longitude[i]! }))));
  }
  return home;
}

function Count() {
  const count = useLive(({ picture }) => picture?.aircraft.flight_id.length);
  return count !== undefined && <span className="badge muted">{number(count)} aircraft</span>;
}

function excuseFor(
  word: Health["word"],
  isEmpty: boolean,
  isStarting: boolean,
): [title: string, text: string] | null {
  if (word === "Ended") return ["The replay has ended", "Play starts it again."];
  if (!isEmpty) return null;
  if (word === "Fault") return ["No picture", "The server reports a fault."];
  if (word === "Connecting" || isStarting) return ["Connecting", "Waiting for the first picture."];
  return [
    "No aircraft",
    word === "Live" ? "The feed is working, and reports none." : "The recording has none at this time.",
  ];
}

/** Says why the scope is empty or frozen. */
function Veil() {
  const word = useLive((live) => healthOf(live).word);
  const isEmpty = useLive(({ picture }) => !picture?.aircraft.flight_id.length);
  const isStarting = useLive(({ picture }) => picture?.now_ms == null);
  const isDown = word === "Server lost" || word === "Feed dead";
  const excuse = isDown ? [word, "This is not the present traffic."] : excuseFor(word, isEmpty, isStarting);
  return (
    excuse && (
      <aside className={isDown ? "scope-veil down" : "scope-veil"}>
        <p className="panel">
          <b>{excuse[0]}</b> {excuse[1]}
        </p>
      </aside>
    )
  );
}

interface ScopeProps extends Omit<Scene, "hidden"> {
  painter: Painter;
  onSelect: (flight: string | null) => void;
}

export function Scope({ painter, onSelect, selected, detail, place, matches }: ScopeProps) {
  const stream = useStream();
  const home = useHome();
  const { sectors, illustrative } = useSectors();
  const [hidden, toggle] = useHiddenLayers();
  const centre = useMemo(() => {
    if (!home) return null;
    const longitude = (home.west + home.east) / 2 + (home.east < home.west ? 180 : 0);
    return { latitude: (home.south + home.north) / 2, longitude };
  }, [home]);

  useEffect(
    () => painter.show({ selected, detail, place, matches, hidden }),
    [painter, selected, detail, place, matches, hidden],
  );
  useEffect(() => {
    const take = () => {
      const { picture } = stream.current();
      if (picture) painter.take(picture);
    };
    const unsubscribe = stream.subscribe(take);
    take();
    return () => {
      unsubscribe();
      painter.close();
    };
  }, [painter, stream]);

  useEffect(() => void (home && painter.follow(home)), [painter, home]);

  const showsSectors = !hidden.has("sectors") && sectors.length > 0;
  return (
    <div className="scope">
      <MapView
        label="Radar scope. The lists beside it hold the same flights."
        fit={home}
        sectors={showsSectors ? sectors : undefined}
        rangeRings={hidden.has("rings") ? null : centre}
        draw={painter.draw}
        onSurface={painter.attach}
        onHover={painter.hover}
        onPick={(x, y) => onSelect(painter.flightAt(x, y))}
      >
        <Veil />
        <div className="map-top-left row">
          <button popoverTarget="layers">
            <Icon name="layers" />
            Layers
          </button>
          <fieldset id="layers" className="panel" popover="auto" aria-label="Layers">
            {Object.entries(LAYER_NAMES).map(([layer, name]) => (
              <label key={layer}>
                <input type="checkbox" checked={!hidden.has(layer)} onChange={() => toggle(layer as Layer)} />{" "}
                {name}
              </label>
            ))}
          </fieldset>
          <Count />
        </div>
        {showsSectors && illustrative && (
          <div className="map-bottom-right badge muted">Sectors are illustrative</div>
        )}
      </MapView>
    </div>
  );
}
