"""When paths are inside volumes.

A place on a path is a fractional row of ``Paths``. Being over a footprint, and being between two levels, are
both lists of intervals of places, and a stay in a volume is their intersection.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
import shapely

from foretrack import geo
from foretrack.airspace.paths import EARTH_RADIUS_NM, Paths, at, distance_nm
from foretrack.arrays import Array, previous, run_starts, spread_out

CELL_DEGREES = 0.25
COLUMNS = round(360 / CELL_DEGREES)
# A path along a shared border belongs to one side: it is moved a centimetre, in a direction no border has.
NUDGE_DEGREES = (0.618e-7, 1e-7)
LEVEL_NUDGE_FT = 1e-6
SHORTEST_STAY_S = 1.0


@dataclass(frozen=True)
class Intervals:
    owner: Array
    start: Array
    end: Array

    def __getitem__(self, rows: Array) -> "Intervals":
        return Intervals(self.owner[rows], self.start[rows], self.end[rows])


def wrapped(longitude: Array) -> Array:
    turned: Array = longitude - 360 * np.floor((longitude + 180) / 360)
    return turned


class Footprints:
    """Polygons in longitude and latitude, with their edges filed by grid cell."""

    def __init__(self, polygons: Array) -> None:
        self.polygons = polygons
        shapely.prepare(polygons)
        self._tree = shapely.STRtree(polygons)
        parts, polygon = shapely.get_parts(shapely.segmentize(polygons, CELL_DEGREES), return_index=True)
        rings, part = shapely.get_rings(parts, return_index=True)
        xy, ring = shapely.get_coordinates(rings, return_index=True)
        edge = np.flatnonzero(ring[1:] == ring[:-1])
        self._start, self._step = xy[edge].T.copy(), (xy[edge + 1] - xy[edge]).T.copy()
        self._polygon = polygon[part[ring[edge]]]
        # A leg is filed by its middle, so an edge is filed wherever such a middle could be.
        low = _cell(np.minimum(xy[edge], xy[edge + 1]) - 0.55 * CELL_DEGREES)
        span = _cell(np.maximum(xy[edge], xy[edge + 1]) + 0.55 * CELL_DEGREES) - low + 1
        filed, rank = spread_out(span.prod(axis=1))
        keys = _key(low[filed] + np.stack(np.divmod(rank, span[filed, 1]), axis=1))
        self._edges = filed[np.argsort(keys, kind="stable")]
        self._in_cell = np.bincount(keys, minlength=COLUMNS * (COLUMNS // 2 + 4))
        self._before_cell = np.cumsum(self._in_cell) - self._in_cell
        self._is_near_180 = np.abs(xy[:, 0]).max() > 178
        corners = geo.to_vectors(xy[:, 1], xy[:, 0])
        self._centre = geo.normalised(corners.mean(axis=0))
        self._reach_nm = distance_nm(corners, self._centre).max() + 60 * CELL_DEGREES
        if self._reach_nm > EARTH_RADIUS_NM:  # The outline may then enclose the far side of the globe.
            self._reach_nm = np.inf

    def are_near(self, paths: Paths) -> Array:
        """Whether the leg to each point may be over a footprint."""
        away_nm = distance_nm(paths.position, self._centre) - self._reach_nm
        near: Array = away_nm + previous(away_nm) < paths.step_nm
        return near

    def prepared(self, paths: Paths) -> Paths:
        """The paths with no leg near a footprint longer than a cell."""
        height = np.abs(paths.position[:, 2])
        poleward = np.arcsin(np.maximum(height, previous(height))) + paths.step_nm / EARTH_RADIUS_NM / 2
        longest_nm = 60 * CELL_DEGREES * np.cos(np.minimum(poleward, 1.56))
        return paths.densified(np.where(self.are_near(paths), longest_nm, np.inf))

    def overflown(self, paths: Paths) -> Intervals:
        """Where ``prepared`` paths are over each footprint."""
        latitude, longitude = geo.to_degrees(paths.position)
        xy = np.stack([wrapped(longitude + NUDGE_DEGREES[0]), latitude + NUDGE_DEGREES[1]], axis=1)
        step = np.roll(xy, -1, axis=0) - xy
        step[:, 0] = wrapped(step[:, 0])
        is_leg = (np.abs(step) <= 1.1 * CELL_DEGREES).all(axis=1)  # The longer ones are far away.
        is_leg[paths.last] = False
        polygon, place = self._crossings(np.flatnonzero(is_leg), xy, step)
        path, begun_in = self._tree.query(shapely.points(xy[paths.first]), predicate="intersects")
        met = np.unique(
            np.concatenate([polygon, begun_in]) * len(paths)
            + np.concatenate([paths.owner[place.astype(np.int64)], path])
        )
        met_polygon, path = np.divmod(met, len(paths))
        polygon = np.concatenate([polygon, met_polygon, met_polygon])
        place = np.concatenate([place, paths.first[path], paths.last[path]])
        order = np.lexsort((place, polygon))
        polygon, place = polygon[order], place[order]
        same = ~(run_starts(polygon) | run_starts(paths.owner[place.astype(np.int64)]))[1:]
        pieces = Intervals(polygon[1:], place[:-1], place[1:])[same & (np.diff(place) > 0)]
        middle = (pieces.start + pieces.end) / 2
        row = middle.astype(np.int64)
        x, y = (xy[row] + (middle - row)[:, None] * step[row]).T
        return pieces[is_leg[row] & shapely.contains_xy(self.polygons[pieces.owner], wrapped(x), y)]

    def _crossings(self, legs: Array, xy: Array, step: Array) -> tuple[Array, Array]:
        cell = _key(_cell(xy[legs] + step[legs] / 2))
        count = self._in_cell[cell]
        edge = self._edges[
            np.arange(count.sum()) + (self._before_cell[cell] - np.cumsum(count) + count).repeat(count)
        ]
        x, y, leg_x, leg_y = (values[legs, axis].repeat(count) for values in (xy, step) for axis in (0, 1))
        gap_x, gap_y = self._start[0][edge] - x, self._start[1][edge] - y
        if self._is_near_180:
            gap_x = wrapped(gap_x)
        edge_x, edge_y = self._step[0][edge], self._step[1][edge]
        with np.errstate(divide="ignore", invalid="ignore"):
            turn = leg_x * edge_y - leg_y * edge_x
            on_leg = (gap_x * edge_y - gap_y * edge_x) / turn
            hit = np.flatnonzero((on_leg >= 0) & (on_leg <= 1))
            on_edge = (gap_x[hit] * leg_y[hit] - gap_y[hit] * leg_x[hit]) / turn[hit]
        hit = hit[np.abs(on_edge - 0.5) <= 0.5 + 1e-9]
        return self._polygon[edge[hit]], legs.repeat(count)[hit] + on_leg[hit]


def _cell(xy: Array) -> Array:
    return np.floor(xy / CELL_DEGREES).astype(np.int64)


def _key(cell: Array) -> Array:
    keys: Array = (cell[:, 1] + COLUMNS // 4 + 2) * COLUMNS + cell[:, 0] % COLUMNS
    return keys


def between_levels(paths: Paths, stays: Intervals, lower_ft: Array, upper_ft: Array) -> Intervals:
    """The parts of stays at or above their owner's floor and below its ceiling, a leg at a time."""
    first = stays.start.astype(np.int64)
    stay, rank = spread_out(np.ceil(stays.end).astype(np.int64) - first)
    row, owner = first[stay] + rank, stays.owner[stay]
    altitude = paths.values["altitude"]
    begins, climb = altitude[row] + LEVEL_NUDGE_FT, altitude[row + 1] - altitude[row]
    with np.errstate(divide="ignore", invalid="ignore"):
        floor, ceiling = (lower_ft[owner] - begins) / climb, (upper_ft[owner] - begins) / climb
    start = np.maximum(row + np.maximum(np.minimum(floor, ceiling), 0), stays.start[stay])
    end = np.minimum(row + np.minimum(np.maximum(floor, ceiling), 1), stays.end[stay])
    inside = Intervals(owner, start, end)[start < end]
    fresh = run_starts(inside.owner) | run_starts(stay[start < end]) | (inside.start > previous(inside.end))
    return Intervals(inside.owner[fresh], inside.start[fresh], inside.end[np.roll(fresh, -1)])


def timed(paths: Paths, source: Array, stays: Intervals) -> pl.DataFrame:
    """Stays with the ``source`` of their path, and the time, altitude and time spread at both ends."""
    spread = paths.values.get("spread", np.zeros(len(paths.position)))
    columns = {"path": source[paths.owner[stays.start.astype(np.int64)]], "sector": stays.owner}
    for side, places in (("entry", stays.start), ("exit", stays.end)):
        columns[f"{side}_s"] = at(paths.values["seconds"], places).round(2)
        columns[f"{side}_altitude"] = at(paths.values["altitude"], places)
        columns[f"{side}_spread"] = at(spread, places)
    return pl.DataFrame(columns).filter(pl.col("entry_s").is_not_nan(), pl.col("exit_s").is_not_nan())


def merged(stays: pl.DataFrame) -> pl.DataFrame:
    """One row for each unbroken stay of a path in a sector, however many volumes it passes through."""
    path, sector, entry, leaves = (stays[name].to_numpy() for name in ("path", "sector", "entry_s", "exit_s"))
    order = np.lexsort((entry, sector, path))
    is_other = run_starts(path[order]) | run_starts(sector[order])
    # Ranks that rise from one path and sector to the next let one running maximum find the latest exit.
    by_exit = np.lexsort((leaves[order], np.cumsum(is_other)))
    latest_exit = order[by_exit[np.maximum.accumulate(np.argsort(by_exit))]]
    begins = is_other | (entry[order] > leaves[previous(latest_exit)] + SHORTEST_STAY_S)
    first, last = order[begins], latest_exit[np.roll(begins, -1)]
    lasting = np.flatnonzero(leaves[last] - entry[first] >= SHORTEST_STAY_S)
    lasting = lasting[np.lexsort((entry[first[lasting]], path[first[lasting]]))]
    exits = stays.select("^exit_.*$")[last[lasting]]
    entries: pl.DataFrame = stays[first[lasting]]
    return entries.with_columns(exits)
