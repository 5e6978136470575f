import { useMemo, useRef } from "react";
import { type MapSector, sectorOutlines } from "../map/base";
import { MapView } from "../map/MapView";
import type { Surface } from "../map/surface";
import { View } from "../map/view";
import { colours, faded } from "../styles/theme";
import { Panel } from "../ui/Panel";
import type { Basis } from "./board";
import { drawRoutes, flightAt, type Stroke } from "./drawing";
import { callsignOf } from "./Flights";
import type { Flight } from "./queries";
import { boundsRound, ceilingOf, floorOf, layerOf, named, type Volume } from "./volumes";

interface RoutesProps {
  basis: Basis;
  flights: Flight[];
  picked: string | null;
  volumes: Volume[];
  /** The sectors of the picked position. */
  sectors: string[];
  areas: Volume[];
  reserved: string[];
  /** The areas that the what-if reserves, to look at in place of the position. */
  tried: string[];
  onPick: (flightId: string | null) => void;
}

interface Pane {
  title: string;
  colour: string;
  isCounted: boolean;
  strokes: Stroke[];
}

/** The reserved areas, the picked sectors, and the others at their level. */
function layersOf({ volumes, sectors, areas, reserved, tried }: RoutesProps) {
  const own = tried.length ? [] : named(volumes, sectors);
  const level = Math.max(...(tried.length ? named(areas, tried) : own).map(floorOf));
  const beside = volumes.filter(
    (one) => !own.includes(one) && floorOf(one) <= level && level < ceilingOf(one),
  );
  const namedOnce = (volume: Volume, i: number, all: Volume[]) =>
    layerOf(all.findIndex(({ name }) => name === volume.name) === i ? volume : { ...volume, name: "" });
  const filled = (among: Volume[], stroke: string, opacity: number): MapSector[] =>
    among.map(namedOnce).map((layer) => ({ ...layer, stroke, fill: faded(stroke, opacity) }));
  const marked = [...filled(named(areas, reserved), colours.bad, 0.22), ...filled(own, colours.muted, 0.1)];
  return { marked, layers: [...marked, ...beside.map(namedOnce)] };
}

/** Drawn again above the base map, where the neighbours' borders cover them. */
function drawOutlines(context: CanvasRenderingContext2D, view: View, marked: MapSector[]) {
  for (const layer of marked) {
    context.beginPath();
    for (const outline of sectorOutlines(layer)) view.trace(context, outline);
    context.strokeStyle = layer.stroke!;
    context.stroke();
  }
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
  const fitKey = JSON.stringify([tried.length ? tried : sectors, basis === "forecasts"]);
  const { marked, layers } = useMemo(
    () => layersOf(props),
    [volumes, areas, fitKey, JSON.stringify(reserved)],
  );
  const fit = useMemo(
    () => (tried.length ? boundsRound(named(areas, tried), 1.2) : boundsRound(named(volumes, sectors), 0.15)),
    [layers],
  );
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
          {basis === "forecasts" && (
            <li>
              <span className="accent">▸</span> aircraft now
            </li>
          )}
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
                drawOutlines(context, view, marked);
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
