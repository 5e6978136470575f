"""Scoring each fix once, as it arrives, with the result that ``detect`` gives on the whole file.

A flight is shown to the detector again in each cycle, but with no more of its past than the result depends on.
"""

from collections import deque

import numpy as np
import polars as pl

from foretrack.anomaly.course import GAP_MS, LONGEST_HISTORY_S, SAMPLE_MS, Course
from foretrack.anomaly.evidence import Evidence
from foretrack.anomaly.manoeuvres import CLIMB_WITHIN_S, DESCENT_WITHIN_S, HOLD_TURN_RAD, HOLD_WITHIN_S
from foretrack.anomaly.monitor import LOOK_BACK_S, Monitor
from foretrack.anomaly.past import Memory, Past
from foretrack.anomaly.questions import LAGS_S
from foretrack.anomaly.residuals import ISSUE_MS, OLDEST_S
from foretrack.arrays import Array, latest, previous, spread_out
from foretrack.learning.runtime import in_parallel
from foretrack.live.alerts import MATTERS_FOR_S, Alerts
from foretrack.live.ledger import Ledger
from foretrack.tracks.schema import COLUMNS, REQUIRED, VELOCITY, on_ground

# How far back a new sample's result reaches: usually, and where it issues a forecast or may close a lap.
NEAR_S = max(*LAGS_S, CLIMB_WITHIN_S + DESCENT_WITHIN_S)
FAR_S = max(LONGEST_HISTORY_S, HOLD_WITHIN_S)
# A sample's speed and its runway check each read up to three more before it, and the test for a gap two.
SETTLING_SAMPLES = 8
# The reason of an alert that has gone on for longer speaks of this much of it.
LONGEST_ALERT_S = 2 * 3600
# Fixes that the detector no longer needs are kept for display, up to this many.
SPARE_ROWS = 500_000
# Rows at a time. More leave the processor's cache.
CHUNK = 60_000

_READ = ("flight_id", *REQUIRED, *VELOCITY, "onground", "squawk")
_FOUND = {
    "score": pl.Float64(),
    "turn": pl.Float32(),
    **dict.fromkeys(("scored", "sample", "flying", "eventful", "sound", "spike"), pl.Boolean()),
}


class Scorer:
    """``ledger`` holds the recent fixes as they came, each with what was found at it."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._memory, self.alerts = monitor, Memory(), Alerts()
        schema = {name: COLUMNS[name] for name in _READ} | {"flight_id": pl.Int64(), "serial": pl.Int64()}
        self.ledger = Ledger(pl.DataFrame(schema=schema | _FOUND))
        self._serial = 0
        self._cycles: deque[tuple[int, int]] = deque()

    def take(self, fixes: pl.DataFrame, now_ms: int, repeats_positions: bool) -> pl.DataFrame:
        """Judge fixes that are sorted by flight number and time. Returns what was found, a row for each."""
        first_serial, self._serial = self._serial, self._serial + fixes.height
        new = Ledger(fixes.select(_READ).with_columns(serial=np.arange(first_serial, self._serial)))
        old = self.ledger
        near, far = self._reaches()
        heard = np.flatnonzero(np.isin(old.numbers, new.numbers))
        since = np.where(self._calm(heard, new, far), near[heard], far[heard])
        flight, rank = spread_out(old.last[heard] - since + 1)
        blank = new.table.with_columns(pl.lit(None, kind).alias(name) for name, kind in _FOUND.items())
        shown = old.extended(since[flight] + rank, blank)
        cuts = np.unique(
            shown.first[np.searchsorted(shown.first, np.arange(0, len(shown.ms), CHUNK), "right") - 1]
        )
        parts = [shown.table[a:b] for a, b in zip(cuts, np.append(cuts, len(shown.ms))[1:], strict=True)]
        results = in_parallel(lambda part: self._judge(part, first_serial, repeats_positions), parts)
        found = pl.concat([pl.DataFrame(schema=_FOUND), *(one for one, _ in results)], rechunk=True)
        self.alerts.update([alerts for _, alerts in results])

        needed = np.arange(len(old.ms)) >= old.for_rows(far)
        awaited = (old.ms[old.last] >= now_ms - LOOK_BACK_S * 1000) | np.isin(old.numbers, new.numbers)
        kept = (needed & old.for_rows(awaited)) | old.newest(SPARE_ROWS, now_ms - LOOK_BACK_S * 1000)
        self.ledger = old.extended(np.flatnonzero(kept), new.table.hstack(found))
        self.alerts.keep(self.ledger.numbers)
        self._remember(first_serial, now_ms)
        return found

    def _reaches(self) -> tuple[Array, Array]:
        """The earliest row that each flight's next fixes depend on, if it stays calm and if it does not."""
        ledger = self.ledger
        last_ms, samples = ledger.ms[ledger.last], np.append(0, np.flatnonzero(ledger["sample"]))

        def reach(seconds: float) -> Array:
            at = np.searchsorted(samples, ledger.row_at(last_ms - round(seconds * 1000)), side="right") - 1
            unbroken = ledger.row_at(last_ms - round(seconds * 1000) - SETTLING_SAMPLES * GAP_MS[0])
            rows: Array = np.maximum(samples[np.maximum(at - SETTLING_SAMPLES, 0)], unbroken)
            return rows

        # A site's model hands flights on to general, which must then make up the forecasts that it missed.
        near, far = (
            (reach(FAR_S + OLDEST_S),) * 2 if self._monitor.detector.site else map(reach, (NEAR_S, FAR_S))
        )
        eventful = ledger["eventful"]
        event = latest(eventful)[ledger.last]
        troubled = eventful[event] & (event >= ledger.first)
        troubled &= last_ms - ledger.ms[event] <= MATTERS_FOR_S * 1000
        began_ms = np.maximum(
            self.alerts.open_since(ledger.numbers, last_ms), last_ms - LONGEST_ALERT_S * 1000
        )
        whole = ledger.row_at(began_ms - LOOK_BACK_S * 1000)
        return np.where(troubled, whole, near), np.where(troubled, whole, far)

    def _calm(self, heard: Array, new: Ledger, far: Array) -> Array:
        """Mark the flights whose new fixes hold one sample at most, which issues no forecast and closes no lap."""
        old = self.ledger
        last, theirs = old.last[heard], np.searchsorted(new.numbers, old.numbers[heard])
        sample = latest(old["sample"])[last]
        began_ms, ended_ms = new.ms[new.first[theirs]], new.ms[new.last[theirs]]
        swept = np.cumsum(old["turn"], dtype=float)
        calm: Array = (sample >= far[heard]) & old["flying"][sample]
        calm &= ended_ms // ISSUE_MS == old.ms[sample] // ISSUE_MS
        calm &= began_ms // SAMPLE_MS == ended_ms // SAMPLE_MS
        calm &= swept[last] - swept[far[heard]] < HOLD_TURN_RAD - np.pi
        # A flight on the ground has no samples at all.
        grounded = np.logical_and.reduceat(on_ground(new.table), new.first)[theirs] if len(heard) else False
        return calm | grounded

    def _judge(
        self, shown: pl.DataFrame, first_serial: int, repeats_positions: bool
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """What was found at the fresh rows, and the alerts in all rows."""
        serial = shown["serial"].to_numpy()
        fresh = serial >= first_serial
        score = shown.select(pl.when("scored").then("score")).to_series().to_numpy()
        evidence = Evidence(shown.select(_READ), repeats_positions, Past(serial, fresh, score, self._memory))
        course = Course(evidence)
        detection = self._monitor.judge(evidence, course)

        def at_rows(values: Array) -> Array:
            spread = np.zeros(len(serial), values.dtype)
            spread[course.source] = values
            return spread

        columns = {
            "score": detection.score,
            "turn": at_rows(np.abs(course.turned - previous(course.turned))),
            "scored": detection.scored,
            "sample": at_rows(np.ones_like(course.flying)),
            "flying": at_rows(course.flying),
            "eventful": detection.eventful,
            "sound": evidence.sound,
            "spike": evidence.faults.altitude_spike,
        }
        found = pl.DataFrame(
            {name: values[fresh] for name, values in columns.items()}, _FOUND, nan_to_null=True
        )
        came = shown.filter(fresh).group_by("flight_id").agg(came=pl.col("timestamp").min())
        return found, detection.alerts.join(came, on="flight_id")

    def _remember(self, first_serial: int, now_ms: int) -> None:
        """Signals and forecasts are kept for as long as a later sample may ask for them."""
        if first_serial < self._serial:
            self._cycles.append((now_ms, first_serial))
        while self._cycles and now_ms - self._cycles[0][0] > SETTLING_SAMPLES * GAP_MS[0]:
            self._cycles.popleft()
        self._memory.settle(first_serial, self._cycles[0][1] if self._cycles else self._serial)
