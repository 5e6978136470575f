/** The layers that change only when the view does: land, grid, range rings, sectors and airports. */
import { colours, monoFont } from "../styles/theme";
import { boundsOf, destination, KM_PER_NM, type Position, type View } from "./view";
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

/** The largest of 1, 2, 5, 10, 20... that is at most `value`. */
export function roundDown(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([5, 2].find((step) => step * power <= value) ?? 1);
}

export const sectorOutlines = (sector: MapSector): Position[][] =>
  sector.rings.map((ring) => ring.map(([longitude = 0, latitude = 0]) => ({ latitude, longitude })));

/** Writes centred lines of text unless they would touch earlier ones, and says whether it did. */
function labeller(context: Context, view: View) {
  const taken: { x: number; y: number; width: number; height: number }[] = [];
  context.font = monoFont(10.5);
  context.textAlign = "center";
  context.textBaseline = "middle";
  return (lines: string[], x: number, y: number, colour: string): boolean => {
    const width = Math.max(...lines.map((line) => context.measureText(line).width)) + 10;
    const height = 13 * lines.length + 6;
    const touches = (other: (typeof taken)[number]) =>
      2 * Math.abs(other.x - x) < other.width + width && 2 * Math.abs(other.y - y) < other.height + height;
    if (!view.contains(x, y, -width / 2) || taken.some(touches)) return false;
    taken.push({ x, y, width, height });
    context.fillStyle = colour;
    lines.forEach((line, i) => context.fillText(line, x, y + 13 * (i - (lines.length - 1) / 2)));
    return true;
  };
}

type Label = ReturnType<typeof labeller>;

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

function drawRangeRings(context: Context, view: View, centre: Position, label: Label) {
  const reach = Math.hypot(view.width, view.height) / 2 / view.pixelsPerKm(centre.latitude) / KM_PER_NM;
  const step = roundDown(reach / 3.5);
  // Rings that reach a pole do not close on this projection.
  const furthest = Math.min(1000, (88 - Math.abs(centre.latitude)) * 60, 12 * step);
  context.beginPath();
  for (let nm = step; nm <= furthest; nm += step) {
    const ring = Array.from({ length: 181 }, (_, i) => destination(centre, 2 * i, nm * KM_PER_NM));
    view.trace(context, ring);
    const [x, y] = view.project(ring[45]!);
    label([`${+nm.toFixed(1)}`], x + 13, y, colours.mapText);
  }
  context.strokeStyle = colours.ring;
  context.stroke();
}

function drawSector(context: Context, view: View, sector: MapSector, label: Label) {
  const outlines = sectorOutlines(sector);
  context.beginPath();
  for (const outline of outlines) view.trace(context, outline);
  if (sector.fill) {
    context.fillStyle = sector.fill;
    context.fill("evenodd");
  }
  context.strokeStyle = sector.stroke ?? colours.sector;
  context.stroke();
  const box = boundsOf(outlines.flat());
  if (!box || ((box.east - box.west) / 360) * view.scale < 50) return;
  const [x, y] = view.project({
    latitude: (box.north + box.south) / 2,
    longitude: (box.west + box.east) / 2,
  });
  const lines = sector.detail ? [sector.name, sector.detail] : [sector.name];
  const colour = sector.fill ? colours.text : colours.sectorText;
  // Stacked sectors share a centre.
  [0, 34, -34].some((shift) => label(lines, x, y + shift, colour));
}

function drawAirport(context: Context, view: View, airport: MapAirport, label: Label) {
  const [x, y] = view.project(airport);
  if (!label([airport.code], x, y + 13, colours.mapText)) return;
  context.beginPath();
  context.arc(x, y, 3, 0, 2 * Math.PI);
  for (const [dx, dy] of [
    [1, 0],
    [0, 1],
    [-1, 0],
    [0, -1],
  ] as const) {
    context.moveTo(x + 3 * dx, y + 3 * dy);
    context.lineTo(x + 5.5 * dx, y + 5.5 * dy);
  }
  context.strokeStyle = colours.mapText;
  context.stroke();
}

export function drawBase(context: Context, view: View, layers: BaseLayers): void {
  context.fillStyle = colours.sea;
  context.fillRect(0, 0, view.width, view.height);
  if (layers.world) drawWorld(context, view, layers.world);
  const label = labeller(context, view);
  for (const sector of layers.sectors) drawSector(context, view, sector, label);
  for (const airport of layers.airports) drawAirport(context, view, airport, label);
  if (layers.rangeRings) drawRangeRings(context, view, layers.rangeRings, label);
}
