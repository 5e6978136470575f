import { useMemo, useRef } from "react";
import type { Schemas } from "../api/client";
import { type MapSector, sectorOutlines } from "../map/base";
import { MapView } from "../map/MapView";
import type { Surface } from "../map/surface";
import { type Bounds, boundsOf, View } from "../map/view";
import { colours, faded } from "../styles/theme";
import { Panel } from "../ui/Panel";
import type { Basis } from "./board";
import { drawRoutes, flightAt, type Stroke } from "./drawing";
import { callsignOf } from "./Flights";
import type { Flight } from "./queries";

type Volume = Omit<Schemas["SectorVolume"], "polygons"> & { polygons: number[][][][] };

interface RoutesProps {
  basis: Basis;
  flights: Flight[];
  picked: string | null;
  volumes: Volume[];
  /** The sectors of the picked position. */
  sectors: string[];
  areas: Volume[];
  reserved: string[];
  /** The areas that the what-if reserves, which stay in view. */
  tried: string[];
  onPick: (flightId: string | null) => void;
}

interface Pane {
  title: string;
  colour: string;
  isCounted: boolean;
  strokes: Stroke[];
}

const ringsOf = (volume: Volume) => ({ name: volume.name, rings: volume.polygons.flat() });

function widened(bounds: Bounds | null, share: number): Bounds | null {
  if (!bounds) return null;
  const { west, south, east, north } = bounds;
  const [across, up] = [(east - west) * share, (north - south) * share];
  return { west: west - across, east: east + across, south: south - up, north: north + up };
}

/** The areas, the picked sectors, and their neighbours at the same level. */
function layersOf({ volumes, sectors, areas, reserved }: RoutesProps): MapSector[] {
  const own = volumes.filter(({ name }) => sectors.includes(name));
  const level = Math.max(...own.map((volume) => volume.lower_ft ?? 0));
  const isBeside = (volume: Volume) =>
    !own.includes(volume) && (volume.lower_ft ?? 0) <= level && level < (volume.upper_ft ?? Infinity);
  const once = (volume: Volume, i: number, all: Volume[]) =>
    all.findIndex(({ name }) => name === volume.name) === i
      ? ringsOf(volume)
      : { ...ringsOf(volume), name: "" };
  return [
    ...areas
      .filter(({ name }) => reserved.includes(name))
      .map((area) => ({ ...ringsOf(area), fill: faded(colours.bad, 0.22), stroke: colours.bad })),
    ...own.map(once).map((layer) => ({ ...layer, fill: faded(colours.text, 0.07), stroke: colours.muted })),
    ...volumes.filter(isBeside).map(once),
  ];
}

function panesOf({ basis, flights }: RoutesProps): Pane[] {
  const isLive = basis === "forecasts";
  const strokes = (
    part: "planned" | "predicted" | "changed",
    colour: string,
    among = flights,
    ghost = false,
  ) =>
    among.flatMap((flight): Stroke[] => {
      const line = flight[part];
      return line
        ? [{ flightId: flight.flight_id, line, colour, ghost, isLive, label: callsignOf(flight) }]
        : [];
    });
  const [moved, kept] = [flights.filter((one) => one.changed), flights.filter((one) => !one.changed)];
  function pane(title: string, part: "planned" | "predicted", colour: string, isCounted: boolean): Pane {
    const after = [
      ...strokes(part, colour, moved, true),
      ...strokes(part, colour, kept),
      ...strokes("changed", colours.pink),
    ];
    return { title, colour, isCounted, strokes: isCounted ? after : strokes(part, colour) };
  }
  if (isLive) return [pane("Forecast", "predicted", colours.accent, true)];
  const predicted = pane("Predicted", "predicted", colours.accent, basis === "predicted");
  predicted.strokes.unshift(...strokes("planned", colours.violet, kept, true));
  return [pane("Planned", "planned", colours.violet, basis === "plans"), predicted];
}

/** The listed flights' plans and predictions, on two maps that move together. */
export function Routes(props: RoutesProps) {
  const { basis, flights, picked, volumes, sectors, areas, reserved, tried, onPick } = props;
  const surfaces = useRef<Surface[]>([]);
  const leader = useRef<number | null>(null);
  const fitKey = JSON.stringify([sectors, tried, basis === "forecasts"]);
  const layers = useMemo(() => layersOf(props), [volumes, areas, fitKey, JSON.stringify(reserved)]);
  const fit = useMemo(() => {
    const wanted = [
      ...volumes.filter(({ name }) => sectors.includes(name)),
      ...areas.filter(({ name }) => tried.includes(name)),
    ];
    return widened(boundsOf(wanted.map(ringsOf).flatMap(sectorOutlines).flat()), 0.15);
  }, [layers]);
  const panes = panesOf(props);

  function follow(index: number, { centreX, centreY, scale }: View) {
    const other = surfaces.current[1 - index];
    if (leader.current !== index || panes.length < 2 || !other) return;
    if (other.view.centreX === centreX && other.view.centreY === centreY && other.view.scale === scale)
      return;
    other.move(({ width, height }) => new View(width, height, centreX, centreY, scale));
  }

  const isMoved = flights.some((flight) => flight.changed);
  return (
    <Panel
      flush
      className="flow-routes"
      title={basis === "forecasts" ? "Live forecasts" : "Planned and predicted routes"}
      actions={
        <ul className="flow-legend" aria-label="Key">
          {panes.map(({ title, colour }) => (
            <li key={title}>
              <hr style={{ color: colour }} /> {title.toLowerCase()}
            </li>
          ))}
          {isMoved && (
            <li>
              <hr className="flow-tried" /> what-if
            </li>
          )}
          {reserved.length > 0 && (
            <li>
              <i className="flow-reserved" /> reserved
            </li>
          )}
        </ul>
      }
    >
      <div className="flow-maps">
        {panes.map(({ title, colour, isCounted, strokes }, index) => (
          <div
            key={title}
            onPointerEnter={() => (leader.current = index)}
            onFocus={() => (leader.current = index)}
          >
            <MapView
              label={`${title} routes of the listed flights`}
              fit={fit}
              fitKey={fitKey}
              sectors={layers}
              draw={(context, view) => {
                drawRoutes(context, view, strokes, picked);
                follow(index, view);
              }}
              onSurface={(surface) => (surfaces.current[index] = surface)}
              onPick={(x, y, view) => onPick(flightAt(view, strokes, [x, y]))}
            >
              {panes.length > 1 && (
                <p className="map-top-left badge" style={{ color: colour }}>
                  {title}
                  {isCounted && " · counted"}
                </p>
              )}
            </MapView>
          </div>
        ))}
      </div>
    </Panel>
  );
}
