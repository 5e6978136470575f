/** The shapes of sectors and areas. */
import type { Schemas } from "../api/client";
import { type MapSector, sectorOutlines } from "../map/base";
import { type Bounds, boundsOf } from "../map/view";

export type Volume = Schemas["SectorVolume"];

export const floorOf = (volume: Volume) => volume.lower_ft ?? -Infinity;
export const ceilingOf = (volume: Volume) => volume.upper_ft ?? Infinity;
export const named = (volumes: Volume[], names: string[]) =>
  volumes.filter(({ name }) => names.includes(name));
export const layerOf = ({ name, polygons }: Volume): MapSector => ({ name, rings: polygons.flat() });

/** A box round the volumes, with a share of its size added on each side. */
export function boundsRound(volumes: Volume[], share: number): Bounds | null {
  const bounds = boundsOf(volumes.map(layerOf).flatMap(sectorOutlines).flat());
  if (!bounds) return null;
  const { west, south, east, north } = bounds;
  const [across, up] = [(east - west) * share, (north - south) * share];
  return { west: west - across, east: east + across, south: south - up, north: north + up };
}

const cornersOf = ({ polygons }: Volume) =>
  new Set(polygons.flat(2).map((corner) => corner.map((degrees) => degrees.toFixed(2)).join()));

/** The sectors that share a side, floor or ceiling with these, as far as common corners show. The closest come first. */
export function neighboursOf(volumes: Volume[], sectors: string[]): string[] {
  const own = named(volumes, sectors).map((volume) => ({ volume, corners: cornersOf(volume) }));
  const shared = new Map<string, number>();
  for (const other of volumes.filter(({ name }) => !sectors.includes(name))) {
    const theirs = [...cornersOf(other)];
    for (const { volume, corners } of own) {
      const common = theirs.filter((corner) => corners.has(corner)).length;
      const touches = floorOf(other) <= ceilingOf(volume) && floorOf(volume) <= ceilingOf(other);
      if (touches && common > 1) shared.set(other.name, common + (shared.get(other.name) ?? 0));
    }
  }
  return [...shared.keys()].sort((a, b) => shared.get(b)! - shared.get(a)!);
}
