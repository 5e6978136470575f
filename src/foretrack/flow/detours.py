"""Sending flights round reserved areas by a rule: the shorter way, at the same levels and speed."""

import numpy as np
import polars as pl
import shapely

from foretrack import geo
from foretrack.airspace.paths import Paths
from foretrack.airspace.region import Region
from foretrack.airspace.reservations import Reservations
from foretrack.flow.priority import give_way
from foretrack.routes.trajectories import Trajectories

CLEARANCE_NM = 3
# A flight leaves its route this far before the area, and rejoins it this far after.
LEAD_NM = 40
SOURCE = "detour"


def detoured(routes: Trajectories, reserved: Reservations) -> Trajectories:
    """The routes, with those through a reserved area going round it. One that begins or ends there is kept."""
    paths = [routes.paths.take(np.array([row])) for row in range(len(routes.paths))]
    moved = np.zeros(len(paths), bool)
    for (area,), met in (
        reserved.infringed(routes.paths).sort("area", "path").group_by("area", maintain_order=True)
    ):
        shapes = [volume.footprint for volume in reserved.areas.volumes if volume.name == area]
        longitude, latitude = shapely.get_coordinates(shapely.segmentize(shapes, 0.25)).T
        corners = geo.to_vectors(latitude, longitude)
        region = Region.around(corners)
        obstacle = shapely.multipoints(region.flat(corners)).convex_hull.buffer(
            CLEARANCE_NM, join_style="mitre"
        )
        for row in met["path"]:
            give_way()
            if (new := _round(paths[row].densified(10), obstacle, region)) is not None:
                paths[row], moved[row] = new, True
    source = pl.when(pl.Series(moved)).then(pl.lit(SOURCE)).otherwise("source")
    note = pl.when(pl.Series(~moved)).then("note")
    return Trajectories(Paths.joined(paths), routes.about.with_columns(source=source, note=note))


def _round(path: Paths, obstacle: shapely.Geometry, region: Region) -> Paths | None:
    xy, along = region.flat(path.position), path.along
    legs = np.flatnonzero(
        shapely.intersects(obstacle, shapely.linestrings(np.stack([xy[:-1], xy[1:]], axis=1)))
    )
    if not len(legs):
        return None
    first = int(np.searchsorted(along, along[legs[0]] - LEAD_NM))
    last = int(np.searchsorted(along, along[legs[-1] + 1] + LEAD_NM, side="right")) - 1
    # The two ways round are the sides of the hull of the area and both ends.
    hull = shapely.multipoints(np.vstack([shapely.get_coordinates(obstacle), xy[[first, last]]])).convex_hull
    ring = shapely.get_coordinates(hull)[:-1]
    start, end = (np.flatnonzero((ring == xy[row]).all(axis=1)) for row in (first, last))
    if not (len(start) and len(end)) or start[0] == end[0]:
        return None
    ring, turn = np.roll(ring, -start[0], axis=0), (end[0] - start[0]) % len(ring)
    ways = ring[: turn + 1], np.vstack([ring[:1], ring[: turn - 1 : -1]])
    way = min(
        (Paths(np.array([len(each)]), region.round(each)) for each in ways), key=lambda each: each.length[0]
    )
    way = way.densified(10)

    stretch_nm, share = along[last] - along[first], way.along / way.length[0]
    values = {
        name: np.interp(along[first] + share * stretch_nm, along, each) for name, each in path.values.items()
    }
    seconds = path.values["seconds"]
    delay_s = (seconds[last] - seconds[first]) * (way.length[0] / stretch_nm - 1)
    values["seconds"] += share * delay_s
    later = path.values | {"seconds": seconds + delay_s}
    position = np.vstack([path.position[:first], way.position, path.position[last + 1 :]])
    return Paths(
        np.array([len(position)]),
        position,
        {
            name: np.concatenate([path.values[name][:first], values[name], later[name][last + 1 :]])
            for name in values
        },
    )
