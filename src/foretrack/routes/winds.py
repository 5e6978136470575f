"""The wind at cruise levels, from how much faster or slower than usual the flights of a history flew.

A flight shows only the wind along its track. Each hour's map is the least-squares fit to the flights that had
ended by then, near in place and time. Where they are few it leans on a wider fit, and that on the mean westerly.
Winds and directions are complex numbers: east, and north.
"""

from functools import lru_cache
from typing import ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from foretrack import geo
from foretrack.airspace.paths import at
from foretrack.arrays import Array, spread_out
from foretrack.routes.history import History
from foretrack.routes.profiles import Profiles, westerlies

CELL_LATITUDE, CELL_LONGITUDE = 1.5, 2.0
ROWS, COLUMNS = 121, 180
EVERY_NM, MEASURED_OVER_NM = 50, 90
LOWEST_FT = 28_000
STRONGEST_KT = 200
OLDEST_S = 3 * 86400
# Weather moves east with the westerlies, and a map is used some hours after it is made.
DRIFT_DEGREES_PER_H, AHEAD_H = 0.25, 6
# The wide fit and then the near one: reach in cells, memory in hours, and the weight of what it leans on.
FITS = ((2.5, 10, 0.05), (0.8, 3, 0.03))
KEPT_MAPS = 512


class Winds:
    _made: ClassVar[WeakKeyDictionary[History, "Winds"]] = WeakKeyDictionary()

    def __init__(self, history: History, profiles: Profiles) -> None:
        paths, self._profiles = history.paths, profiles
        by_end = np.argsort(history.ended_s, kind="stable")
        flight, rank = spread_out((paths.length[by_end] // EVERY_NM).astype(np.int64))
        flight = by_end[flight]
        ends = paths.place(flight, rank * EVERY_NM + np.array([[0], [MEASURED_OVER_NM]]))
        seen, altitude, seconds = (at(paths.values[name], ends) for name in ("seen", "altitude", "seconds"))
        nm = np.diff(at(paths.along, ends), axis=0)[0]
        tailwind = (
            3600 * nm / np.maximum(seconds[1] - seconds[0], 1) - profiles.cruise_kt(history.table)[flight]
        )
        kept = ((seen > 0.999) & (altitude > LOWEST_FT)).all(axis=0) & (np.abs(tailwind) < STRONGEST_KT)
        start, end = paths.position_at(ends[:, kept])
        middle = geo.normalised(start + end)
        way, tailwind = direction(middle, end - start), tailwind[kept]
        self._latitude, self._longitude = geo.to_degrees(middle)
        self._seen_s, self._ended_s = seconds[:, kept].mean(axis=0), history.ended_s[flight[kept]]
        east, north = way.real, way.imag
        self._sums = np.stack([east * east, north * north, east * north, tailwind * east, tailwind * north])
        self._mean = profiles.wind_from_west_kt * westerlies(np.arange(ROWS) * CELL_LATITUDE - 90)[:, None]
        self._map = lru_cache(KEPT_MAPS)(self._fitted)

    @classmethod
    def of(cls, history: History, profiles: Profiles) -> "Winds":
        """Shared between all predictions from that history."""
        if history not in cls._made or cls._made[history]._profiles is not profiles:
            cls._made[history] = cls(history, profiles)
        return cls._made[history]

    def tailwinds(self, known_s: Array, position: Array, way: Array, rows: Array) -> Array:
        """Knots along ``way`` at ``position[rows[i]]``, by what had ended at the whole hour before ``known_s[i]``."""
        latitude, longitude = geo.to_degrees(position)
        row, up = np.divmod((latitude.clip(max=89.9) + 90) / CELL_LATITUDE, 1)
        column, right = np.divmod(longitude / CELL_LONGITUDE, 1)
        cells = np.stack(
            [(row + north) * COLUMNS + (column + east) % COLUMNS for north in (0, 1) for east in (0, 1)]
        ).astype(np.int32)
        shares = [north * east for north in (1 - up, up) for east in (1 - right, right)]
        weights = (np.stack(shares) * way.conj()).astype(np.complex64)
        found = np.empty((*rows.shape, *position.shape[1:-1]), np.float32)
        hours = known_s // 3600
        for hour in np.unique(hours):
            flights = np.flatnonzero(hours == hour)
            own = rows[flights]
            found[flights] = (self._map(hour).take(cells[:, own]) * weights[:, own]).real.sum(axis=0)
        return found.clip(-STRONGEST_KT, STRONGEST_KT)

    def _fitted(self, hour: float) -> Array:
        recent = slice(*np.searchsorted(self._ended_s, 3600 * hour - np.array([OLDEST_S, 0]), side="right"))
        age_h, latitude = hour - self._seen_s[recent] / 3600, self._latitude[recent]
        longitude = self._longitude[recent] + DRIFT_DEGREES_PER_H * (age_h + AHEAD_H) * westerlies(latitude)
        cell = (
            np.round((latitude + 90) / CELL_LATITUDE) * COLUMNS
            + np.round(longitude / CELL_LONGITUDE) % COLUMNS
        )
        u, v = self._mean, np.zeros(1)
        for reach, memory_h, lean in FITS:
            weighed = self._sums[:, recent] * np.exp(-age_h / memory_h)
            sums = np.array(
                [np.bincount(cell.astype(int), each, ROWS * COLUMNS) for each in weighed], np.float32
            )
            ee, nn, en, te, tn = _blur(ROWS, reach) @ sums.reshape(-1, ROWS, COLUMNS) @ _blur(COLUMNS, reach)
            ee, nn, te, tn = ee + lean, nn + lean, te + lean * u, tn + lean * v
            u, v = (nn * te - en * tn) / (ee * nn - en * en), (ee * tn - en * te) / (ee * nn - en * en)
        wind: Array = (u + 1j * v).astype(np.complex64)
        return wind


def direction(position: Array, step: Array) -> Array:
    east, north = (geo.dot(geo.normalised(step), axis) for axis in geo.east_and_north(position))
    way: Array = east + 1j * north
    return way


@lru_cache
def _blur(size: int, reach: float) -> Array:
    """A matrix that averages over neighbouring cells, round the globe."""
    apart = (np.subtract.outer(np.arange(size), np.arange(size)) + size // 2) % size - size // 2
    weights = np.exp(-0.5 * (apart / reach) ** 2) * (np.abs(apart) <= 3 * reach)
    return np.asarray(weights / weights[0].sum(), np.float32)
