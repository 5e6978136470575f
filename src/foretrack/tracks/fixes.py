"""Clean flights as arrays, with look-ups by time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.arrays import Array, latest, previous, spread_out
from foretrack.tracks.faults import flight_starts, too_far
from foretrack.tracks.schema import VELOCITY, epoch_ms, numbers, positions

TRACKED_FOR_S = 30
SPARSE_TRACKED_FOR_S = 180
SPARSE_STEP_S = 25


@dataclass(frozen=True)
class Motion:
    """Mean motion over the ``span_s`` seconds before a fix. All zero at a flight's first fix."""

    direction: Array
    km_per_s: Array
    ft_per_s: Array
    span_s: Array


class Fixes:
    """Row ``i`` of every array is row ``i`` of ``tracks``, as ``clean`` returns them."""

    def __init__(self, tracks: pl.DataFrame, position: Array | None = None) -> None:
        self.tracks = tracks
        self.starts = flight_starts(tracks)
        self.flight = np.cumsum(self.starts, dtype=np.int32) - 1
        self.first = np.flatnonzero(self.starts)
        self.last = np.append(self.first, len(self.starts))[1:] - 1
        self.ms = epoch_ms(tracks)
        self.position = positions(tracks) if position is None else position

    def __len__(self) -> int:
        return len(self.ms)

    @cached_property
    def reported(self) -> dict[str, Array]:
        """Ground speed, track and vertical rate as the source gives them, with NaN where it does not."""
        unknown = np.broadcast_to(np.nan, len(self))
        return {
            name: numbers(self.tracks, name) if name in self.tracks.columns else unknown for name in VELOCITY
        }

    @cached_property
    def step_ms(self) -> Array:
        """Time since the flight's previous fix."""
        return np.where(self.starts, 0, self.ms - previous(self.ms))

    @cached_property
    def _clock(self) -> Array:
        """One rising clock through all flights, so that one search serves them all."""
        return np.cumsum(self.step_ms + self.starts)

    @cached_property
    def history_start(self) -> Array:
        """The earliest row that is joined to each row by a flyable path."""
        return latest(self.starts | self.shifted)

    @cached_property
    def shifted(self) -> Array:
        """Mark the fixes that no aircraft could have reached from the one before."""
        km = geo.distance_km(previous(self.position), self.position)
        marked: Array = ~self.starts & too_far(km, self.step_ms, self.reported["groundspeed"])
        return marked

    @cached_property
    def altitude(self) -> Array:
        """The latest known altitude; NaN until the flight has reported one."""
        reported = numbers(self.tracks, "altitude")
        held: Array = reported[latest(self.starts | ~np.isnan(reported))]
        return held

    @cached_property
    def sparse(self) -> Array:
        """Mark the fixes whose last few steps show sampling about once a minute."""
        rows = np.arange(len(self))
        since = np.maximum(rows - 8, self.first[self.flight])
        long_steps = np.cumsum(self.step_ms > SPARSE_STEP_S * 1000)
        marked: Array = 3 * (long_steps - long_steps[since]) > rows - since
        return marked

    @cached_property
    def tracked_for_ms(self) -> Array:
        """How long a flight still counts as tracked after each fix."""
        return np.where(self.sparse, SPARSE_TRACKED_FOR_S * 1000, TRACKED_FOR_S * 1000)

    def row_at(self, rows: Array, offset_ms: Array | int) -> Array:
        """The latest fix at or before each row's time plus the offset, kept within its history and flight."""
        found = np.searchsorted(self._clock, self._clock[rows] + offset_ms, side="right") - 1
        kept: Array = np.minimum(np.maximum(found, self.history_start[rows]), self.last[self.flight[rows]])
        return kept

    def bracket(self, rows: Array, offset_ms: Array) -> tuple[Array, Array, Array]:
        """The fixes on either side of each row's time plus the offset, and the share of the way between.

        Causal for negative offsets only. Positive ones are for labels.
        """
        before = self.row_at(rows, offset_ms)
        after = np.minimum(before + 1, np.where(offset_ms > 0, self.last[self.flight[rows]], rows))
        began = self.ms[before]
        share = (self.ms[rows] + offset_ms - began) / np.maximum(self.ms[after] - began, 1)
        return before, after, np.clip(share, 0, 1)

    def motion(self, rows: Array, baseline_s: float) -> Motion:
        """Motion along the great circle from the latest fix at least a baseline earlier."""
        earlier = self.row_at(rows, -round(baseline_s * 1000))
        span_s = (self.ms[rows] - self.ms[earlier]) / 1000
        per_second = 1 / np.maximum(span_s, 1e-3)
        start, end = self.position.take(earlier, axis=0), self.position.take(rows, axis=0)
        climb = np.nan_to_num(self.altitude[rows] - self.altitude[earlier])
        return Motion(
            geo.onward(start, end), geo.distance_km(start, end) * per_second, climb * per_second, span_s
        )

    def current_until(self, patience_ms: Array | int) -> Array:
        """The last instant at which each fix is its flight's latest, and no older than the patience."""
        until: Array = self.ms + patience_ms
        until[:-1] = np.where(self.starts[1:], until[:-1], np.minimum(until[:-1], self.ms[1:] - 1))
        return until

    def ticks(self, step_ms: int, until: Array) -> tuple[Array, Array]:
        """Each whole multiple of the step from a fix up to its ``until``. Returns rows and times."""
        first_tick = -(-self.ms // step_ms)
        rows, rank = spread_out(until // step_ms - first_tick + 1)
        return rows, (first_tick[rows] + rank) * step_ms


def between(values: Array, before: Array, after: Array, share: Array) -> Array:
    """Interpolate rows of ``values``, as ``Fixes.bracket`` gives them."""
    start, end = values.take(before, axis=0), values.take(after, axis=0)
    end -= start
    end *= share.astype(values.dtype, copy=False).reshape(share.shape + (1,) * (values.ndim - 1))
    start += end
    return start
