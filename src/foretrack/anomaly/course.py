"""How each flight is moving, sampled once in 10 s, from its positions and altitudes alone."""

from collections.abc import Callable, Hashable
from functools import cached_property

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.anomaly.evidence import Evidence
from foretrack.arrays import Array, latest, previous, run_starts
from foretrack.tracks.faults import too_far, too_steep
from foretrack.tracks.fixes import Fixes
from foretrack.tracks.schema import numbers
from foretrack.units import KM_PER_SECOND_PER_KNOT

SAMPLE_MS = 10_000
BASELINE_S = 20
# A step is a gap if it is longer than the first, or longer than the second and far longer than the one before.
GAP_MS = (75_000, 30_000)
LONGEST_HISTORY_S = 600
SLOWEST_KT = 40
ROLL_FASTEST_KT, ROLL_FT_PER_MIN, ROLL_CHANGE_KT = 170, 300, 30


class Stretches(Fixes):
    """Airborne fixes, in which each stretch without a gap or a jump is a flight with a bounded history."""

    @cached_property
    def history_start(self) -> Array:
        recent = np.searchsorted(self._clock, self._clock - LONGEST_HISTORY_S * 1000)
        start: Array = np.maximum(recent, self.first[self.flight])
        return start


class Course:
    """``samples`` holds each stretch's first fix in every 10 s of UTC, and the arrays have a value for each.

    Sample ``i`` is row ``source[i]`` of the evidence.
    ``turned`` is in radians to the right, and only its differences within a stretch have a meaning.
    """

    def __init__(self, evidence: Evidence) -> None:
        fixes, rows = evidence.fixes, np.flatnonzero(evidence.aloft)
        self._position = fixes.position.take(rows, axis=0)
        starts = _breaks(evidence, rows, self._position)
        table = fixes.tracks.select("timestamp", "latitude", "longitude", "altitude").filter(evidence.aloft)
        self._table = table.with_columns(flight_id=pl.Series(np.cumsum(starts, dtype=np.int32)))
        self._sampled = np.flatnonzero(starts | run_starts(fixes.ms[rows] // SAMPLE_MS))
        self.source = evidence.kept[rows[self._sampled]]
        self.past = evidence.past and evidence.past[self.source]
        self.samples = samples = Stretches(
            self._table[self._sampled], self._position.take(self._sampled, axis=0)
        )
        self.every = np.arange(len(samples))
        motion = samples.motion(self.every, BASELINE_S)
        self.direction, self.span_s = motion.direction, motion.span_s
        self.knots = motion.km_per_s / KM_PER_SECOND_PER_KNOT
        self.ft_per_min = motion.ft_per_s * 60
        moving = (self.span_s >= BASELINE_S) & (self.knots >= SLOWEST_KT)
        # Not every source flags the runway. A roll is level, slow, and changes speed faster than flight does.
        earlier = samples.row_at(self.every, -BASELINE_S * 1000)
        rolling = (self.knots < ROLL_FASTEST_KT) & (np.abs(self.ft_per_min) < ROLL_FT_PER_MIN)
        rolling &= (self.span_s[earlier] > 0) & (np.abs(self.knots - self.knots[earlier]) > ROLL_CHANGE_KT)
        self.flying = moving & ~rolling
        self._flying_since = np.minimum(latest(~self.flying) + 1, self.every)
        before = previous(self.direction)
        right = geo.dot(np.cross(self.direction, before), samples.position)
        turn = np.arctan2(right, geo.dot(before, self.direction))
        self.turned = np.cumsum(turn * (self.flying & previous(self.flying)))

    def stretches(self, rows: Array) -> tuple[Stretches, Array, Array]:
        """Every fix of the stretches that hold these samples, a mark on their samples, and each one's row."""
        wanted = np.zeros(len(self.samples.first), bool)
        wanted[self.samples.flight[rows]] = True
        kept = wanted[self._table["flight_id"].to_numpy() - 1]
        stretches = Stretches(self._table.filter(kept), self._position.compress(kept, axis=0))
        return stretches, kept[self._sampled], np.cumsum(kept)[self._sampled] - 1

    def still_needed(self, rows: Array, trail: int) -> Array:
        """Of these samples, the fresh ones and so many before each."""
        if not self.past:
            return rows
        later = np.minimum(rows + trail, self.samples.last[self.samples.flight[rows]])
        needed: Array = rows[self.past.fresh[later]]
        return needed

    def recall(self, topic: Hashable, rows: Array, work: Callable[[Array], Array]) -> Array:
        """``work(rows)``, which has a row for each sample. A live run does it once for each."""
        if not self.past:
            return work(rows)
        return self.past.memory.recall(topic, self.past.serial[rows], lambda missing: work(rows[missing]))

    def before(self, rows: Array, seconds: Array | int) -> Array:
        """The latest sample that much earlier, or else the first since which the flight has been flying."""
        earlier: Array = np.maximum(self.samples.row_at(rows, -1000 * seconds), self._flying_since[rows])
        return earlier


def _breaks(evidence: Evidence, rows: Array, position: Array) -> Array:
    """Mark the clean fixes, among these, that no observed and flyable path joins to the one before."""
    fixes = evidence.fixes
    ms, altitude = fixes.ms[rows], numbers(fixes.tracks, "altitude")[rows]
    step_ms = ms - previous(ms)
    gap = (step_ms > GAP_MS[0]) | (step_ms > np.maximum(GAP_MS[1], 4 * previous(step_ms)))
    new_flight = run_starts(fixes.flight[rows])
    gap &= ~previous(new_flight) | (step_ms > GAP_MS[0])
    km = geo.distance_km(previous(position), position)
    jump = too_far(km, step_ms, numbers(fixes.tracks, "groundspeed")[rows])
    leap = too_steep(altitude - previous(altitude), step_ms, numbers(fixes.tracks, "vertical_rate")[rows])
    marked: Array = new_flight | gap | jump | (leap & ~evidence.plunging[evidence.kept[rows]])
    return marked
