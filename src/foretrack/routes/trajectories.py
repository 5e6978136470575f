"""Routes in 4D, and fitting a predicted stretch into its plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.airspace.paths import Paths, at
from foretrack.airspace.region import Region
from foretrack.arrays import Array, previous
from foretrack.routes.flights import Flights
from foretrack.tracks.schema import to_times

# A route that leaves the region off its plan is back on it after so many times that distance.
REJOIN = 6
ON_PLAN_NM = 1.0
# Distances along a plan round differently in each batch.
ROUNDING_NM = 1e-3
SLOW_SECONDS_PER_NM = 14
_ABOUT = {
    "alternative": (0, pl.Int32),
    "probability": (1, pl.Float64),
    "source": (None, pl.String),
    "note": (None, pl.String),
}


@dataclass(frozen=True)
class Trajectories:
    """Path ``i`` is described by row ``i`` of ``about``. A flight's best guess is ``alternative`` 0."""

    paths: Paths
    about: pl.DataFrame

    @classmethod
    def of(cls, paths: Paths, flights: Flights, rows: Array, **columns: Array | pl.Series) -> Self:
        """A path for each of these rows of the flights."""
        about = pl.DataFrame(
            {"flight_id": flights.table["flight_id"][rows], "timed": flights.has_clock[rows]}
        )
        about = about.with_columns(
            pl.lit(columns.get(name, usual)).cast(dtype).alias(name)
            for name, (usual, dtype) in _ABOUT.items()
        )
        values = {name: paths.values[name] for name in ("altitude", "seconds", "spread")}
        return cls(Paths(paths.counts, paths.position, values), about)

    @classmethod
    def joined(cls, parts: Sequence["Trajectories"]) -> Self:
        return cls(Paths.joined([part.paths for part in parts]), pl.concat(part.about for part in parts))

    def take(self, rows: Array) -> "Trajectories":
        return Trajectories(self.paths.take(rows), self.about[rows])

    def in_order_of(self, ids: pl.Series) -> "Trajectories":
        place = pl.col("flight_id").replace_strict(ids, np.arange(len(ids)))
        return self.take(self.about.select(pl.arg_sort_by(place, "alternative")).to_series().to_numpy())

    def table(self) -> pl.DataFrame:
        paths = self.paths
        latitude, longitude = geo.to_degrees(paths.position)
        about = self.about[paths.owner]
        seconds = np.where(about["timed"].to_numpy(), paths.values["seconds"], np.nan)
        points = pl.DataFrame(
            {
                "sequence": (np.arange(len(seconds)) - paths.first[paths.owner]).astype(np.int32),
                "latitude": latitude.round(6),
                "longitude": longitude.round(6),
                "altitude": paths.values["altitude"].round(),
                "timestamp": to_times((seconds * 10).round() * 100),
            }
        )
        return about.select(
            "flight_id", *points, "alternative", pl.col("probability").round(4), "source", "note"
        )


def spliced(region: Region, planned: Paths, along: Array, routes: Array, counts_back: Array) -> Paths:
    """Each plan with its stretch through the region replaced by flat map points, and flown again.

    Point ``j`` of route ``i`` stands for the place ``along[i, j]`` of the plan, and takes its level and speed.
    """
    route, count = np.arange(len(planned))[:, None], along.shape[1]
    move = routes - region.flat(planned.position_at(planned.place(route, along)))
    rejoin = along[:, [0, -1]] + REJOIN * geo.length(move[:, [0, -1]]) * (-1, 1)
    rejoin = np.clip(rejoin, 0, planned.length[:, None])
    owner, own_along = planned.owner, planned.along
    outside = (own_along < rejoin[owner, 0] - ROUNDING_NM) | (own_along > rejoin[owner, 1] + ROUNDING_NM)
    # Where the route stays on the plan, it keeps the plan's turns between the stations.
    from_ends = np.minimum(own_along - along[owner, 0], along[owner, -1] - own_along)
    within = np.flatnonzero((planned.values["vertex"] > 0) & (from_ends > ROUNDING_NM))
    apart = route * (planned.length.max() + 1)
    station = np.interp(
        own_along[within] + apart[owner[within], 0], (along + apart).ravel(), np.arange(along.size)
    )
    size = geo.length(move).ravel()
    is_near = np.maximum(size[np.floor(station).astype(int)], size[np.ceil(station).astype(int)]) < ON_PLAN_NM
    within, station = within[is_near & (count > 4)], station[is_near & (count > 4)]
    turns = region.round(region.flat(planned.position[within]) + at(move.reshape(-1, 2), station))

    rejoin_places = planned.place(route, rejoin)
    parts = [
        (np.flatnonzero(outside).astype(float), planned.position[outside]),
        (rejoin_places[:, 0], planned.position_at(rejoin_places[:, 0])),
        (planned.place(route, along).ravel(), region.round(routes.astype(float)).reshape(-1, 3)),
        (within.astype(float), turns),
        (rejoin_places[:, 1], planned.position_at(rejoin_places[:, 1])),
    ]
    places, position = (np.concatenate(each) for each in zip(*parts, strict=True))
    order = np.argsort(places, kind="stable")
    places = places[order]
    values = {name: at(planned.values[name], places) for name in ("altitude", "seconds", "spread")}
    paths = Paths(
        np.bincount(owner[places.astype(np.int64)], minlength=len(planned)), position[order], values
    )

    planned_nm, planned_s = (each - previous(each) for each in (at(own_along, places), values["seconds"]))
    pace = np.where(planned_nm > 0.5, planned_s / np.maximum(planned_nm, 0.5), SLOW_SECONDS_PER_NM)
    delay = paths.running_sum(
        np.maximum((paths.step_nm - planned_nm) * pace, -planned_s) * (places > planned.first[paths.owner])
    )
    delay -= (delay[paths.last] * counts_back)[paths.owner]
    return paths.with_values(seconds=values["seconds"] + delay)
