/** The layers that change only when the view does: land, range rings, sectors and airports. */
import { colours } from "../styles/theme";
import { clamp } from "../ui/clamp";
import { around, Labels, overlap, type Rect } from "./labels";
import { positionsOf } from "./lines";
import { destination, KM_PER_NM, type Position, type View } from "./view";
import { traceLines, type World } from "./world";

export interface MapAirport extends Position {
  code: string;
}

export interface MapSector {
  name: string;
  /** Outlines and holes, as GeoJSON gives them: [longitude, latitude]. */
  rings: readonly (readonly (readonly number[])[])[];
  /** A second line under the name. */
  detail?: string;
  fill?: string;
  stroke?: string;
}

export interface BaseLayers {
  world?: World;
  airports: readonly MapAirport[];
  sectors: readonly MapSector[];
  rangeRings?: Position | null;
}

type Context = CanvasRenderingContext2D;

const ROOM_FOR_A_NAME = 55_000;

/** The largest of 1, 2, 5, 10, 20... that is at most `value`. */
export function roundDown(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([5, 2].find((step) => step * power <= value) ?? 1);
}

export const sectorOutlines = (sector: MapSector): Position[][] => sector.rings.map(positionsOf);

function drawWorld(context: Context, view: View, world: World) {
  context.beginPath();
  traceLines(context, world.land, view);
  context.fillStyle = colours.land;
  context.fill("evenodd");
  context.strokeStyle = colours.coast;
  context.stroke();
  context.beginPath();
  traceLines(context, world.borders, view);
  context.strokeStyle = colours.border;
  context.stroke();
}

function drawRangeRings(context: Context, view: View, centre: Position, labels: Labels) {
  const pixelsPerNm = view.pixelsPerKm(centre.latitude) * KM_PER_NM;
  const step = roundDown(Math.hypot(view.width, view.height) / 7 / pixelsPerNm);
  // Rings that reach a pole do not close on this projection.
  const furthest = Math.min(1000, (88 - Math.abs(centre.latitude)) * 60, 12 * step);
  context.strokeStyle = colours.ring;
  for (let nm = step; nm <= furthest; nm += step) {
    const at = (bearing: number, pixels = 0) =>
      destination(centre, bearing, (nm + pixels / pixelsPerNm) * KM_PER_NM);
    context.beginPath();
    view.trace(
      context,
      Array.from({ length: 181 }, (_, i) => at(2 * i)),
    );
    for (let bearing = 0; bearing < 360; bearing += 10)
      view.trace(context, [at(bearing), at(bearing, bearing % 30 ? -3 : -7)]);
    context.stroke();
    labels.write(
      [`${+nm.toFixed(1)}`],
      [245, 65, 115, 295].map((bearing) => view.project(at(bearing, 12))),
      colours.mapText,
    );
  }
}

function drawSector(context: Context, view: View, sector: MapSector) {
  const path = new Path2D();
  const outlines = sectorOutlines(sector);
  for (const outline of outlines) view.trace(path, outline);
  if (sector.fill) {
    context.fillStyle = sector.fill;
    context.fill(path, "evenodd");
  }
  context.strokeStyle = sector.stroke ?? colours.sector;
  context.stroke(path);
  return { sector, path, points: outlines.flatMap((outline) => view.projectLine(outline)) };
}

/** Names a sector inside the part of it that is in sight. */
function labelSector(
  context: Context,
  view: View,
  { sector, path, points }: ReturnType<typeof drawSector>,
  labels: Labels,
) {
  const extent = (axis: 0 | 1, size: number) =>
    [Math.min, Math.max].map((pick, i) =>
      clamp(
        points.reduce((end, point) => pick(end, point[axis]), i ? -Infinity : Infinity),
        0,
        size,
      ),
    ) as [number, number];
  const [[left, right], [top, bottom]] = [extent(0, view.width), extent(1, view.height)];
  const [width, height] = [right - left, bottom - top];
  // A plain outline is only background, so its name waits until there is room to spare.
  if (sector.fill ? width < 50 : width * height < ROOM_FOR_A_NAME) return;
  const ratio = context.getTransform().a;
  // Stacked sectors share a centre.
  const shifts = [
    [0, 0],
    [0, 30],
    [0, -30],
    [width / 4, 0],
    [-width / 4, 0],
    [0, height / 4],
    [0, -height / 4],
  ] as const;
  const places = shifts
    .map(([dx, dy]) => [left + width / 2 + dx, top + height / 2 + dy] as const)
    .filter(([x, y]) => context.isPointInPath(path, x * ratio, y * ratio, "evenodd"));
  labels.write(
    sector.detail ? [sector.name, sector.detail] : [sector.name],
    places,
    sector.fill ? colours.text : colours.sectorText,
  );
}

function drawAirport(context: Context, view: View, airport: MapAirport, labels: Labels) {
  const [x, y] = view.project(airport);
  const symbol = around(x, y, 5);
  const places = [
    [x, y + 13],
    [x, y - 13],
    [x + 22, y],
    [x - 22, y],
  ] as const;
  if (
    labels.taken.some((rect) => overlap(rect, symbol)) ||
    !labels.write([airport.code], [...places], colours.mapText)
  )
    return;
  labels.taken.push(symbol);
  context.beginPath();
  context.arc(x, y, 3, 0, 2 * Math.PI);
  for (const angle of [0, 0.5, 1, 1.5].map((turn) => turn * Math.PI)) {
    context.moveTo(x + 3 * Math.cos(angle), y + 3 * Math.sin(angle));
    context.lineTo(x + 5.5 * Math.cos(angle), y + 5.5 * Math.sin(angle));
  }
  context.strokeStyle = colours.mapText;
  context.stroke();
}

/** Returns where it wrote. `covered` is where controls lie over the map. */
export function drawBase(context: Context, view: View, layers: BaseLayers, covered: Rect[]): Rect[] {
  context.fillStyle = colours.sea;
  context.fillRect(0, 0, view.width, view.height);
  if (layers.world) drawWorld(context, view, layers.world);
  const labels = new Labels(context, view);
  labels.taken.push(...covered);
  const drawn = layers.sectors.map((sector) => drawSector(context, view, sector));
  for (const one of drawn) if (one.sector.fill) labelSector(context, view, one, labels);
  for (const airport of layers.airports) drawAirport(context, view, airport, labels);
  for (const one of drawn) if (!one.sector.fill) labelSector(context, view, one, labels);
  if (layers.rangeRings) drawRangeRings(context, view, layers.rangeRings, labels);
  return labels.taken;
}
