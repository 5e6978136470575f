"""Which airport each predicted landing is at."""

from functools import cache

import numpy as np
import polars as pl
from scipy.spatial import KDTree

from foretrack import geo
from foretrack.arrays import Array
from foretrack.forecast.paths import AHEAD, RADIUS, RIGHT, Paths, sample
from foretrack.tracks.airports import airports

CANDIDATES, FARTHEST_KM = 5, 60
# A landing is this far from the airport's reference point, at most, however sure the forecast.
FIELD_KM = 3
# An airport's use is the seconds that aircraft have lately spent on its short final. Every one has a little.
SHORT_FINAL_S, USE_FADES_S, LEAST_USE_S = 90, 3600, 10


@cache
def _scheduled() -> tuple[KDTree, Array]:
    """The airports that have an IATA code, and their indexes among all."""
    chosen = np.flatnonzero(airports().iata.is_not_null().to_numpy())
    return KDTree(airports().position[chosen]), chosen


class Arrivals:
    """Minutes out, a forecast's end may be nearer to a quiet airfield than to the busy airport beside it."""

    def __init__(self) -> None:
        self._use_s, self._now_ms = np.zeros(len(airports().position)), 0

    def airports(self, paths: Paths, destinations: pl.Series, now_ms: int) -> pl.Series:
        """An ICAO code for each path that lands near an airport: its own destination, or else the likeliest."""
        elapsed_s, self._now_ms = (now_ms - self._now_ms) / 1000, now_ms
        self._use_s *= np.exp(-max(elapsed_s, 0) / USE_FADES_S)
        found = np.full(len(paths.landing_s), -1)
        rows = np.flatnonzero(np.isfinite(paths.landing_s))
        if len(rows):
            found[rows] = self._likeliest(paths.without_forks()[rows], airports().find(destinations[rows]))
            on_final = found[(found >= 0) & (paths.landing_s < SHORT_FINAL_S)]
            np.add.at(self._use_s, on_final, np.clip(elapsed_s, 0, SHORT_FINAL_S))
        return airports().codes(found)

    def _likeliest(self, paths: Paths, destination: Array) -> Array:
        tree, indexes = _scheduled()
        end = sample(paths.points, paths.landing_s[:, None])
        where = geo.normalised(paths.frames.place(end[..., AHEAD], end[..., RIGHT]))
        near = np.column_stack([destination, indexes[tree.query(where[:, 0], CANDIDATES)[1]]])
        km, radius_km = geo.distance_km(where, airports().position[near]), end[..., RADIUS] + FIELD_KM
        possible = (near >= 0) & (km < np.minimum(2 * radius_km, FARTHEST_KM))
        # A normal error that stays within the radius nine times in ten.
        odds = (self._use_s[near] + LEAST_USE_S) * 0.1 ** ((km / radius_km) ** 2) * possible
        best = np.where(possible[:, 0], 0, odds.argmax(axis=1))
        return np.where(possible.any(axis=1), near[np.arange(len(near)), best], -1)
