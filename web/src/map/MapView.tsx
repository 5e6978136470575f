import { type ReactNode, useEffect, useEffectEvent, useLayoutEffect, useRef, useState } from "react";
import { Icon } from "../ui/Icon";
import { type MapSector, roundDown } from "./base";
import { listenForGestures } from "./gestures";
import "./map.css";
import { type Draw, Surface } from "./surface";
import { useAirports } from "./useAirports";
import { type Bounds, KM_PER_NM, type Position, type View } from "./view";
import { loadWorld, type World } from "./world";

export interface MapProps {
  /** What the map shows, for screen readers. */
  label: string;
  /** The map fits these bounds when they first come, when `fitKey` changes, and on the fit button. */
  fit?: Bounds | null;
  fitKey?: unknown;
  /** Keep the same array between renders, or the base map is drawn again. */
  sectors?: readonly MapSector[];
  rangeRings?: Position | null;
  /** The caller's layers, in CSS pixels. Called when the view or this function changes. */
  draw?: Draw;
  onPick?: (x: number, y: number, view: View) => void;
  /** Returns whether something under the pointer can be picked. */
  onHover?: (point: [x: number, y: number] | null, view: View) => boolean;
  /** Hands over the surface, to move or redraw the map without a render. */
  onSurface?: (surface: Surface) => void;
  /** Shown over the map; place them with the classes `map-top-left` and `map-bottom-right`. */
  children?: ReactNode;
}

const NO_SECTORS: MapSector[] = [];

function Scale({ view }: { view: View }) {
  const pixelsPerNm = view.pixelsPerKm() * KM_PER_NM;
  const nm = roundDown(110 / pixelsPerNm);
  return (
    <div className="map-scale" style={{ width: nm * pixelsPerNm }}>
      {+nm.toPrecision(1)} NM
    </div>
  );
}

/** A map that fills its parent, which must have a height. */
export function MapView(props: MapProps) {
  const { label, fit, fitKey, sectors = NO_SECTORS, rangeRings, draw, children } = props;
  const base = useRef<HTMLCanvasElement>(null);
  const top = useRef<HTMLCanvasElement>(null);
  const [surface, setSurface] = useState<Surface>();
  const [view, setView] = useState<View | null>(null);
  const [world, setWorld] = useState<World | Error>();
  const airports = useAirports(view);

  const refit = () => void (fit && surface?.fit(fit));
  const onFit = useEffectEvent(refit);
  const onSurface = useEffectEvent((made: Surface) => props.onSurface?.(made));
  const onPick = useEffectEvent((x: number, y: number, now: View) => props.onPick?.(x, y, now));
  const onHover = useEffectEvent((point: [number, number] | null, now: View) => props.onHover?.(point, now));

  useLayoutEffect(() => {
    const canvas = top.current!;
    const made = new Surface(base.current!, canvas, setView);
    const observer = new ResizeObserver(() => made.resize(canvas.clientWidth, canvas.clientHeight));
    const listening = new AbortController();
    observer.observe(canvas);
    listenForGestures(
      canvas,
      {
        move: (change) => made.move(change),
        fit: () => onFit(),
        pick: (x, y) => onPick(x, y, made.view),
        hover: (point) => (canvas.style.cursor = onHover(point, made.view) ? "pointer" : ""),
      },
      listening.signal,
    );
    setSurface(made);
    onSurface(made);
    loadWorld().then(setWorld, setWorld);
    return () => {
      observer.disconnect();
      listening.abort();
      made.close();
    };
  }, []);

  useLayoutEffect(() => onFit(), [surface, fitKey, Boolean(fit)]);
  useEffect(() => surface?.setDraw(draw), [surface, draw]);
  useEffect(
    () =>
      surface?.setLayers({
        world: world instanceof Error ? undefined : world,
        airports,
        sectors,
        rangeRings,
      }),
    [surface, world, airports, sectors, rangeRings],
  );

  return (
    <div className="map">
      <canvas ref={base} aria-hidden />
      <canvas
        ref={top}
        tabIndex={0}
        role="application"
        aria-label={label}
        aria-description="Arrow keys move the map, plus and minus zoom, and zero fits it."
      />
      <div className="map-controls">
        <button
          aria-label="Zoom in"
          title="Zoom in (+)"
          onClick={() => surface?.move((now) => now.zoomed(1.5))}
        >
          <Icon name="plus" />
        </button>
        <button
          aria-label="Zoom out"
          title="Zoom out (−)"
          onClick={() => surface?.move((now) => now.zoomed(1 / 1.5))}
        >
          <Icon name="minus" />
        </button>
        <button aria-label="Fit the map" title="Fit the map (0)" disabled={!fit} onClick={refit}>
          <Icon name="fit" />
        </button>
      </div>
      {view && <Scale view={view} />}
      {world instanceof Error && (
        <p className="map-bottom-right badge warn">No coastlines: reload the page</p>
      )}
      {children}
    </div>
  );
}
