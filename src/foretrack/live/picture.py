"""The airspace at one instant."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foretrack.arrays import Array, run_starts
from foretrack.forecast.dispatch import FASTEST_TAXI_KT
from foretrack.forecast.paths import STEP_S, Paths
from foretrack.forecast.tables import ALTERNATIVES, FORECASTS, Issues, alternatives_table, forecast_table
from foretrack.live.conflicts import close_pairs
from foretrack.live.ledger import Ledger
from foretrack.tracks.fixes import Fixes
from foretrack.tracks.schema import COLUMNS, DETAILS

FLIGHT_HORIZONS_S = np.arange(STEP_S, 601, STEP_S, dtype=np.int32)


@dataclass(frozen=True)
class Flight:
    """``track`` holds the fixes as they came, with their ``score``. Cleaning keeps those that are ``sound``."""

    track: pl.DataFrame
    forecast: pl.DataFrame
    alternatives: pl.DataFrame


@dataclass(frozen=True, eq=False)
class Picture:
    """``aircraft`` has a row for each flight being tracked. ``alerts`` are those raised or changed in this cycle.

    ``late`` counts the fixes so far that came too late, or again.
    """

    now_ms: int
    late: int
    repeats_positions: bool
    aircraft: pl.DataFrame
    alerts: pl.DataFrame
    _numbers: Array
    _issues: Issues
    _paths: Paths
    _clean: Fixes
    _heard: Ledger

    @cached_property
    def _movable(self) -> Array:
        """A lone fix with no speed and track shows no motion to continue."""
        speed, track = (self.aircraft[name].to_numpy() for name in ("groundspeed", "track"))
        marked: Array = ~np.isnan(speed + track) | (speed <= FASTEST_TAXI_KT)
        return marked

    def forecasts(self, horizons_s: Array) -> pl.DataFrame:
        return self._forecasts(np.flatnonzero(self._movable), horizons_s)

    def _forecasts(self, rows: Array, horizons_s: Array) -> pl.DataFrame:
        if not len(rows):
            return FORECASTS.to_frame()
        return forecast_table(self._issues[rows], self._paths.without_forks()[rows], horizons_s)

    def trails(self, count: int, step_s: float) -> pl.DataFrame:
        """Up to so many earlier positions of each aircraft, about a step apart, the oldest first."""
        fixes, step_ms = self._clean, round(step_s * 1000)
        last = fixes.last[np.searchsorted(fixes.tracks["flight_id"].to_numpy()[fixes.last], self._numbers)]
        # Whole multiples of the step, so that the dots stay where they are.
        offsets_ms = -(fixes.ms[last, None] % step_ms) - np.arange(count)[::-1] * step_ms - 1
        rows = fixes.row_at(last[:, None], offsets_ms).ravel()
        kept = np.flatnonzero(run_starts(rows) & (rows != last.repeat(count)))
        positions = fixes.tracks.select("timestamp", "latitude", "longitude")[rows[kept]]
        return positions.select(self.aircraft["flight_id"][kept // count], pl.all())

    def flight(self, flight_id: str) -> Flight | None:
        rows = (self.aircraft["flight_id"] == flight_id).arg_true().to_numpy()
        if not len(rows):
            return None
        track = self._heard.rows_of(self._numbers[rows[0]])
        track = track.select(*(name for name in COLUMNS if name in track.columns), "score", "sound")
        known = self.aircraft[rows].select("flight_id", "icao24", *DETAILS)
        track = track.with_columns(pl.lit(column[0], column.dtype).alias(column.name) for column in known)
        rows = rows[self._movable[rows]]
        if not len(rows):
            return Flight(track, FORECASTS.to_frame(), ALTERNATIVES.to_frame())
        others = alternatives_table(self._issues[rows], self._paths[rows], FLIGHT_HORIZONS_S)
        return Flight(track, self._forecasts(rows, FLIGHT_HORIZONS_S), others)

    @cached_property
    def conflicts(self) -> pl.DataFrame:
        rows = np.flatnonzero(self._movable & (self._paths.landing_s > -np.inf))
        return close_pairs(self._issues[rows], self._paths.without_forks()[rows])
