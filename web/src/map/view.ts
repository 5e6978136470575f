/** A Mercator view of the Earth. World coordinates run from 0 to 1 once round the equator, with y southwards. */
import { clamp } from "../ui/clamp";

export interface Position {
  latitude: number;
  longitude: number;
}

/** `east` may pass 180, so that it is never less than `west`. */
export interface Bounds {
  west: number;
  south: number;
  east: number;
  north: number;
}

export const KM_PER_NM = 1.852;
export const RADIANS = Math.PI / 180;
const EQUATOR_KM = 40_030;
const SCALES = { most: 4e6, mostFitted: 6e5 };

export const worldX = (longitude: number) => longitude / 360;
export const worldY = (latitude: number) =>
  -Math.asinh(Math.tan(clamp(latitude, -89.9, 89.9) * RADIANS)) / (2 * Math.PI);
const latitudeOf = (y: number) => Math.atan(Math.sinh(-y * 2 * Math.PI)) / RADIANS;

/** A difference in world x, taken the short way round. */
export const shortWay = (dx: number) => dx - Math.round(dx);

/** The smallest box round the positions, across 180° if that is smaller. */
export function boundsOf(positions: readonly Position[]): Bounds | null {
  const longitudes = positions.map((p) => 360 * shortWay(worldX(p.longitude))).sort((a, b) => a - b);
  if (!longitudes.length) return null;
  let [west, east] = [longitudes[0]!, longitudes.at(-1)!];
  for (let i = 1; i < longitudes.length; i++) {
    if (longitudes[i - 1]! + 360 - longitudes[i]! < east - west) {
      [west, east] = [longitudes[i]!, longitudes[i - 1]! + 360];
    }
  }
  const south = positions.reduce((least, p) => Math.min(least, p.latitude), 90);
  const north = positions.reduce((most, p) => Math.max(most, p.latitude), -90);
  return { west, south, east, north };
}

export class View {
  readonly centreX: number;
  readonly centreY: number;

  /** `scale` is the length of the equator in pixels. */
  constructor(
    readonly width: number,
    readonly height: number,
    centreX = 0,
    centreY = -0.07,
    readonly scale = 1200,
  ) {
    this.centreX = shortWay(centreX);
    this.centreY = clamp(centreY, worldY(90), worldY(-90));
  }

  screenX = (x: number) => this.width / 2 + shortWay(x - this.centreX) * this.scale;
  screenY = (y: number) => this.height / 2 + (y - this.centreY) * this.scale;

  project({ latitude, longitude }: Position): [x: number, y: number] {
    return [this.screenX(worldX(longitude)), this.screenY(worldY(latitude))];
  }

  unproject(x: number, y: number): Position {
    return {
      latitude: latitudeOf(this.centreY + (y - this.height / 2) / this.scale),
      longitude: 360 * (this.centreX + (x - this.width / 2) / this.scale),
    };
  }

  /** Projects a line so that each step goes the short way round. */
  projectLine(positions: readonly Position[]): [x: number, y: number][] {
    let last: number | undefined;
    const points = positions.map((position): [number, number] => {
      const [x, y] = this.project(position);
      last = last === undefined ? x : last + shortWay((x - last) / this.scale) * this.scale;
      return [last, y];
    });
    const middle = points[points.length >> 1]?.[0] ?? 0;
    const shift = Math.round((middle - this.width / 2) / this.scale) * this.scale;
    return points.map(([x, y]) => [x - shift, y]);
  }

  /** Adds a line to the current path; the caller begins the path and strokes or fills it. */
  trace(path: CanvasPath, positions: readonly Position[]): void {
    this.projectLine(positions).forEach(([x, y], i) => (i ? path.lineTo(x, y) : path.moveTo(x, y)));
  }

  pixelsPerKm(latitude = latitudeOf(this.centreY)): number {
    return this.scale / (EQUATOR_KM * Math.cos(clamp(latitude, -89.9, 89.9) * RADIANS));
  }

  contains(x: number, y: number, margin = 0): boolean {
    return x >= -margin && x <= this.width + margin && y >= -margin && y <= this.height + margin;
  }

  get bounds(): Bounds {
    const [first, last] = [this.unproject(0, 0), this.unproject(this.width, this.height)];
    return { west: first.longitude, north: first.latitude, east: last.longitude, south: last.latitude };
  }

  resized(width: number, height: number): View {
    return new View(width, height, this.centreX, this.centreY, this.scale);
  }

  panned(dx: number, dy: number): View {
    const { width, height, scale } = this;
    return new View(width, height, this.centreX - dx / scale, this.centreY - dy / scale, scale);
  }

  /** Zooms so that the place under (x, y) stays there. */
  zoomed(factor: number, x = this.width / 2, y = this.height / 2): View {
    const scale = clamp(this.scale * factor, this.width, SCALES.most);
    const gain = scale / this.scale - 1;
    return new View(this.width, this.height, this.centreX, this.centreY, scale).panned(
      (this.width / 2 - x) * gain,
      (this.height / 2 - y) * gain,
    );
  }

  centred({ latitude, longitude }: Position): View {
    return new View(this.width, this.height, worldX(longitude), worldY(latitude), this.scale);
  }

  fitted({ west, south, east, north }: Bounds): View {
    const span = worldX(east < west ? east + 360 - west : east - west);
    const [top, bottom] = [worldY(north), worldY(south)];
    const scale = 0.86 * Math.min(this.width / span, this.height / (bottom - top));
    const allowed = clamp(scale, this.width, SCALES.mostFitted);
    return new View(this.width, this.height, worldX(west) + span / 2, (top + bottom) / 2, allowed);
  }
}

/** The place `km` away along a great circle. */
export function destination(from: Position, bearing: number, km: number): Position {
  const [arc, start, heading] = [(2 * Math.PI * km) / EQUATOR_KM, from.latitude * RADIANS, bearing * RADIANS];
  const sine = Math.sin(start) * Math.cos(arc) + Math.cos(start) * Math.sin(arc) * Math.cos(heading);
  const turn = Math.atan2(
    Math.sin(heading) * Math.sin(arc) * Math.cos(start),
    Math.cos(arc) - Math.sin(start) * sine,
  );
  return { latitude: Math.asin(sine) / RADIANS, longitude: from.longitude + turn / RADIANS };
}
