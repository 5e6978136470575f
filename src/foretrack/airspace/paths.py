"""Many polylines on the sphere, held in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.arrays import Array, previous, spread_out
from foretrack.units import KM_PER_NM

EARTH_RADIUS_NM = geo.EARTH_RADIUS_KM / KM_PER_NM


def distance_nm(a: Array, b: Array) -> Array:
    return geo.distance_km(a, b) / KM_PER_NM


@dataclass(frozen=True)
class Paths:
    """Path ``i`` has ``counts[i]`` points, at least one, joined by great circles.

    ``values`` holds a number for each point, such as ``altitude`` in feet or ``seconds`` since the epoch.
    They change linearly between points, and are NaN where unknown.
    """

    counts: Array
    position: Array
    values: dict[str, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, table: pl.DataFrame, by: Sequence[str] = ("flight_id",)) -> tuple[Self, pl.DataFrame]:
        """A path for each run of rows that agree in the columns ``by``, and the first row of each."""
        runs = pl.struct(by) if len(by) > 1 else pl.col(by[0])
        counts = table.select(runs.rle().struct.field("len")).to_series().to_numpy().astype(np.int64)
        table = table.with_columns(
            pl.lit(None, dtype).alias(name)
            for name, dtype in (("altitude", pl.Float64()), ("timestamp", pl.Datetime()))
            if name not in table.columns
        )
        position = geo.to_vectors(*(table[name].cast(float).to_numpy() for name in ("latitude", "longitude")))
        values = {
            "altitude": table["altitude"].cast(float).to_numpy(),
            "seconds": table["timestamp"].dt.epoch("ms").cast(float).to_numpy() / 1000,
        }
        return cls(counts, position, values), table[np.cumsum(counts) - counts]

    @classmethod
    def stacked(cls, position: Array, **values: Array) -> Self:
        """Paths of equal numbers of points, from arrays with a row for each path."""
        counts = np.full(len(position), position.shape[1])
        return cls(counts, position.reshape(-1, 3), {name: rows.ravel() for name, rows in values.items()})

    @classmethod
    def joined(cls, parts: Sequence["Paths"]) -> Self:
        return cls(
            np.concatenate([part.counts for part in parts]),
            np.concatenate([part.position for part in parts]),
            {name: np.concatenate([part.values[name] for part in parts]) for name in parts[0].values},
        )

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def first(self) -> Array:
        starts: Array = np.cumsum(self.counts) - self.counts
        return starts

    @cached_property
    def last(self) -> Array:
        ends: Array = self.first + self.counts - 1
        return ends

    @cached_property
    def owner(self) -> Array:
        return np.repeat(np.arange(len(self)), self.counts)

    @cached_property
    def step_nm(self) -> Array:
        """The distance from the path's previous point."""
        steps = distance_nm(previous(self.position), self.position)
        steps[self.first] = 0
        return steps

    @cached_property
    def along(self) -> Array:
        """Nautical miles from the path's start."""
        return self.running_sum(self.step_nm)

    @cached_property
    def length(self) -> Array:
        lengths: Array = self.along[self.last]
        return lengths

    @cached_property
    def _odometer(self) -> Array:
        """One rising distance through all paths, so that one search serves them all."""
        rising: Array = np.cumsum(self.step_nm) + self.owner
        return rising

    def running_sum(self, steps: Array) -> Array:
        """The sum of the steps after each path's first point."""
        total = np.cumsum(steps)
        sums: Array = total - total[self.first][self.owner]
        return sums

    def with_values(self, **values: Array) -> Self:
        changed = replace(self, values=self.values | values)
        changed.__dict__.update(self.__dict__ | {"values": changed.values})  # The cached geometry holds.
        return changed

    def take(self, paths: Array) -> "Paths":
        owner, rank = spread_out(self.counts[paths])
        return self._gathered(self.counts[paths], self.first[paths][owner] + rank)

    def thinned(self, keep: Array) -> "Paths":
        """Only the marked points, and the ends of each path."""
        keep = keep.copy()
        keep[self.first] = keep[self.last] = True
        return self._gathered(np.bincount(self.owner[keep], minlength=len(self)), np.flatnonzero(keep))

    def stretches(self, legs: Array) -> tuple["Paths", Array]:
        """A path for each run of marked legs, and the path that each is from. A leg is marked at its end."""
        legs = legs.copy()
        legs[self.first] = False
        goes_on = np.roll(legs, -1)
        starts, ends = np.flatnonzero(goes_on & ~legs), np.flatnonzero(legs & ~goes_on)
        return self._gathered(ends - starts + 1, np.flatnonzero(legs | goes_on)), self.owner[starts]

    def _gathered(self, counts: Array, rows: Array) -> "Paths":
        values = {name: column[rows] for name, column in self.values.items()}
        return Paths(counts, self.position.take(rows, axis=0), values)

    def place(self, paths: Array, nm: Array) -> Array:
        """The fractional row at each distance along each path, kept within its ends."""
        if not len(self):
            return np.zeros(np.broadcast(paths, nm).shape)
        reading = self._odometer[self.first[paths]] + np.clip(nm, 0, self.length[paths])
        rows = np.interp(reading, self._odometer, np.arange(len(self.position), dtype=float))
        kept: Array = np.clip(rows, self.first[paths], self.last[paths])
        return kept

    def position_at(self, places: Array) -> Array:
        """Always on the great circle, and evenly spaced along legs as short as ``densified`` makes them."""
        return geo.normalised(at(self.position, places))

    def densified(self, longest_nm: float | Array) -> "Paths":
        """With points added, so that the leg to each point is no longer than the limit."""
        pieces = np.maximum(np.ceil(self.step_nm / longest_nm), 1).astype(np.int64)
        row, rank = spread_out(pieces)
        added = np.flatnonzero(rank + 1 < pieces[row])
        end, share = row[added], (rank[added] + 1) / pieces[row[added]]
        dense = self._gathered(np.bincount(self.owner, pieces, len(self)).astype(np.int64), row)
        start = self.position[end - 1]
        heading = -geo.onward(self.position[end], start)
        dense.position[added] = geo.travel(start, heading, share * self.step_nm[end] * KM_PER_NM)
        for name, column in self.values.items():
            dense.values[name][added] = at(column, end - 1 + share)
        return dense

    def filled(self, values: Array) -> Array:
        """Values with their gaps interpolated by distance. NaN stays before the first and after the last."""
        known = np.flatnonzero(~np.isnan(values))
        if len(known) in (0, len(values)):
            return values
        rows = np.arange(len(values))
        before = known[np.maximum(np.searchsorted(known, rows, side="right") - 1, 0)]
        after = known[np.minimum(np.searchsorted(known, rows), len(known) - 1)]
        gap = (before < rows) & (rows < after) & (self.owner[before] == self.owner[after])
        return np.where(gap, np.interp(self._odometer, self._odometer[known], values[known]), values)

    def distance_from(self, paths: Array, points: Array) -> Array:
        """Nautical miles from each point to the nearest place on its path. ``paths`` must come in runs."""
        start = self.position
        end = start[np.minimum(np.arange(len(start)) + 1, self.last[self.owner])]
        pole = geo.normalised(np.cross(start, end - start))
        # A point lies abeam a leg when it is on the inner side of the planes through both its ends.
        planes = np.stack([start, pole, np.cross(pole, start), np.cross(end, pole)])
        angles = np.empty(len(points))
        cuts = np.union1d(np.flatnonzero(np.diff(paths)) + 1, np.arange(0, len(points), 1024))
        for low, high in zip(cuts, np.append(cuts, len(points))[1:], strict=True):
            rows = slice(self.first[paths[low]], self.last[paths[low]] + 1)
            cosine, across, past_start, before_end = planes[:, rows] @ points[low:high].T
            abeam = np.where((past_start > 0) & (before_end > 0), np.abs(across), np.inf).min(axis=0)
            to_leg = np.where(abeam <= 1, np.arcsin(np.minimum(abeam, 1)), np.inf)
            angles[low:high] = np.minimum(to_leg, np.arccos(np.clip(cosine.max(axis=0), -1, 1)))
        return angles * EARTH_RADIUS_NM


def at(values: Array, places: Array) -> Array:
    """Values at fractional rows. A whole row is its own value, whatever its neighbour holds."""
    row = places.astype(np.int64)
    share = (places - row).reshape(places.shape + (1,) * (values.ndim - 1))
    start = values.take(row, axis=0)
    between: Array = start + share * (values.take(row + (places > row), axis=0) - start)
    return between
