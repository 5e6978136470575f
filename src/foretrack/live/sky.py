"""One live cycle: take in, score and forecast."""

import numpy as np
import polars as pl

from foretrack.anomaly.monitor import Monitor
from foretrack.arrays import Array, latest
from foretrack.feeds.feed import Batch
from foretrack.forecast.forecaster import CHUNK, Forecaster
from foretrack.forecast.learned import Learned
from foretrack.forecast.paths import Paths
from foretrack.forecast.spec import Spec
from foretrack.forecast.tables import Issues, landing_times
from foretrack.learning.runtime import in_parallel
from foretrack.live.arrivals import Arrivals
from foretrack.live.legs import Legs
from foretrack.live.picture import Picture
from foretrack.live.scoring import Scorer
from foretrack.live.traffic import LONGEST_SILENCE_S, Traffic
from foretrack.tracks.cleaning import without_faults
from foretrack.tracks.fixes import TRACKED_FOR_S, Fixes
from foretrack.tracks.resampling import velocity
from foretrack.tracks.schema import COLUMNS, DETAILS

# The latest known value of each of these stands.
_STANDING = ("flight_id", "squawk", "icao24", *DETAILS)
SCORE_STANDS_S = 60
LONGEST_POLL_S = 300


class Sky:
    """Call ``advance`` from one thread. The pictures can be read from any."""

    def __init__(self, forecaster: Forecaster, monitor: Monitor) -> None:
        self.forecaster, self.monitor = forecaster, monitor
        self._restart()

    def _restart(self) -> None:
        method = self.forecaster.method
        self._legs, self._scorer, self._arrivals = Legs(), Scorer(self.monitor), Arrivals()
        self._traffic = Traffic((method.spec if isinstance(method, Learned) else Spec()).memory_s)
        self._flights = pl.DataFrame(
            schema={"number": pl.Int64} | {name: COLUMNS[name] for name in _STANDING}
        )

    def advance(self, batch: Batch) -> Picture:
        if batch.restart:
            self._restart()
        new = self._legs.assign(batch.tracks, batch.now_ms)
        numbered = new.with_columns(flight_id="number")
        found = self._scorer.take(numbered, batch.now_ms, batch.repeats_positions)
        self._traffic.take(
            without_faults(numbered, *(found[c].to_numpy() for c in ("sound", "spike"))), batch.now_ms
        )
        self._flights = (
            pl.concat([self._flights, new.select(self._flights.columns)])
            .filter(pl.col("number").is_in(self._scorer.ledger.numbers))
            .group_by("number")
            .agg(pl.all().last(ignore_nulls=True))
        )
        names = self._flights.select("number", "flight_id", "callsign")
        alerts = self._scorer.alerts.changed.rename({"flight_id": "number"}).join(
            names, on="number", maintain_order="left"
        )
        alerts = alerts.select("flight_id", pl.exclude("number", "flight_id"))

        fixes = Fixes(self._traffic.ledger.table)
        rows = self._tracked(fixes, batch.now_ms)
        aircraft = self._states(fixes, rows, batch.now_ms)
        dispatch = self.forecaster.dispatch(fixes, rows, forks=True)
        parts = np.array_split(np.arange(len(rows)), -(-len(rows) // CHUNK)) if len(rows) else []
        paths = Paths.joined(in_parallel(lambda part: dispatch.paths(slice(part[0], part[-1] + 1)), parts))
        age_s = (batch.now_ms - fixes.ms[rows]).astype(np.float32) / 1000
        issues = Issues(
            aircraft["flight_id"], np.full(len(rows), batch.now_ms), age_s, dispatch.chosen, dispatch.names
        )
        aircraft = aircraft.with_columns(
            landing_at=landing_times(issues, paths),
            landing_airport=self._arrivals.airports(paths, aircraft["destination"], batch.now_ms),
            model=pl.Series(dispatch.names).gather(dispatch.chosen),
        )
        numbers = aircraft.drop_in_place("number").to_numpy()
        return Picture(
            batch.now_ms,
            self._legs.late,
            batch.repeats_positions,
            aircraft,
            alerts,
            numbers,
            issues,
            paths,
            fixes,
            self._scorer.ledger,
        )

    def _tracked(self, fixes: Fixes, now_ms: int) -> Array:
        """The last clean fix of each flight that is being tracked, or is still heard while it has an alert."""
        heard, last = self._scorer.ledger, fixes.last
        numbers, silent_ms = self._traffic.ledger.numbers, now_ms - fixes.ms[last]
        lately = heard.numbers[heard.ms[heard.last] >= now_ms - TRACKED_FOR_S * 1000]
        alerted = np.intersect1d(lately, self._scorer.alerts.open_kinds(now_ms)["flight_id"].to_numpy())
        # A feed that is polled seldom would otherwise lose its aircraft just before each poll.
        expected_ms = np.maximum(
            fixes.tracked_for_ms[last], np.minimum(2 * fixes.step_ms[last], LONGEST_POLL_S * 1000)
        )
        patience_ms = np.where(np.isin(numbers, alerted), LONGEST_SILENCE_S * 1000, expected_ms)
        # After a clock has leapt ahead and back, the forecasts' longer memory may hold flights that are forgotten.
        rows: Array = last[(silent_ms <= patience_ms) & np.isin(numbers, heard.numbers)]
        return rows

    def _states(self, fixes: Fixes, rows: Array, now_ms: int) -> pl.DataFrame:
        heard = self._scorer.ledger
        # A stale fix or a spike has no score of its own, so the latest one stands for a while.
        scored = np.maximum(latest(heard["scored"])[heard.last], heard.first)
        scored = scored[heard.ms[heard.last] - heard.ms[scored] <= SCORE_STANDS_S * 1000]
        scores = heard.table.select(number="flight_id", score="score")[scored]
        measured = {"altitude": fixes.altitude[rows], **velocity(fixes, rows)}
        states = fixes.tracks.select(
            pl.col("flight_id").alias("number"), "timestamp", "latitude", "longitude"
        )[rows]
        states = states.with_columns(
            *(pl.Series(name, values, nan_to_null=True) for name, values in measured.items()),
            fixes.tracks["onground"][rows],
        )
        for known in (
            self._flights,
            scores,
            self._scorer.alerts.open_kinds(now_ms).rename({"flight_id": "number"}),
        ):
            states = states.join(known, on="number", how="left", maintain_order="left")
        return states.select("flight_id", pl.exclude("flight_id"))
