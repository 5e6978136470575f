"""The Python face of forecasting."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from foretrack.arrays import Array
from foretrack.errors import InputError, ModelError
from foretrack.forecast.dispatch import ON_GROUND, Dispatch, Method, taxiing
from foretrack.forecast.issuing import issue
from foretrack.forecast.learned import KIND, SLOWEST_KT, Learned
from foretrack.forecast.paths import LONGEST_HORIZON_S, STEP_S
from foretrack.forecast.physics import ConstantTurn, DeadReckoning
from foretrack.forecast.scene import FEWEST_FIXES, SHORTEST_HISTORY_S
from foretrack.forecast.tables import ALTERNATIVES, FORECASTS, Issues, alternatives_table, forecast_table
from foretrack.learning.modelfile import ModelFile
from foretrack.learning.runtime import in_parallel
from foretrack.readers import Source, read
from foretrack.tracks.cleaning import clean
from foretrack.tracks.fixes import Fixes
from foretrack.tracks.resampling import velocity
from foretrack.units import Duration, Instant, instant, seconds

if TYPE_CHECKING:
    from foretrack.forecast.evaluation import Evaluation
    from foretrack.learning.loop import Check

log = logging.getLogger(__name__)

GENERAL = "general"
PHYSICS: dict[str, Method] = {method.name: method for method in (DeadReckoning(), ConstantTurn())}
MOST_ROWS = 150_000_000
# Forecasts at a time. Fewer spend longer in per-call overhead, and more leave the processor's cache.
CHUNK = 2048


@dataclass(frozen=True)
class Forecasts:
    """The best guesses, the weighted other paths, and the clean tracks that they were made from."""

    best: pl.DataFrame
    alternatives: pl.DataFrame
    tracks: pl.DataFrame


@cache
def _general() -> Learned:
    return Learned(ModelFile.load(GENERAL, KIND))


class Forecaster:
    """``model`` is a path, a bundled name, ``"dead-reckoning"`` or ``"constant-turn"``."""

    def __init__(self, model: str | Path | Method = GENERAL) -> None:
        self._is_general = model == GENERAL
        if self._is_general:
            model = _general()
        elif isinstance(model, str | Path):
            model = PHYSICS[model] if model in PHYSICS else Learned(ModelFile.load(model, KIND))
        self.method: Method = model

    @property
    def predicts_landings(self) -> bool:
        return isinstance(self.method, Learned) and self.method.predicts_landings

    def forecast(
        self,
        tracks: Source,
        *,
        at: Instant | None = None,
        every: Duration | None = None,
        horizon: Duration = "600s",
        flights: Source | None = None,
    ) -> pl.DataFrame:
        """The best guess for each flight: from its last fix, ``at`` one time, or ``every`` so often."""
        return self.run(read(tracks, flights), at=at, every=every, horizon=horizon).best

    def alternatives(
        self,
        tracks: Source,
        *,
        at: Instant | None = None,
        every: Duration | None = None,
        horizon: Duration = "600s",
        flights: Source | None = None,
    ) -> pl.DataFrame:
        """The weighted other paths, for the forecasts whose future forks."""
        return self.run(read(tracks, flights), at=at, every=every, horizon=horizon, forks=True).alternatives

    def run(
        self,
        tracks: pl.DataFrame,
        *,
        at: Instant | None = None,
        every: Duration | None = None,
        horizon: Duration = "600s",
        forks: bool = False,
        most_rows: int = MOST_ROWS,
        progress: Callable[[float], None] = lambda _: None,
    ) -> Forecasts:
        """Forecast from a table as ``read`` returns it."""
        horizons_s = _horizons(horizon)
        if at is not None and every is not None:
            raise InputError("give either a time to forecast at or a period, not both")
        if every is not None and seconds(every) < 1:
            raise InputError("forecasts can be issued at most once a second")
        at_ms = None if at is None else round(instant(at).timestamp() * 1000)
        cleaned = clean(tracks)
        if cleaned.summary():
            log.info("Cleaning removed %s.", cleaned.summary())
        fixes = Fixes(cleaned.tracks)
        rows, ms = issue(fixes, at_ms, None if every is None else round(seconds(every) * 1000))
        if len(rows) * len(horizons_s) > most_rows:
            raise InputError(f"that is over {most_rows:,} rows, the limit; forecast less often or less far")
        if not len(rows) and len(fixes):
            span = cleaned.tracks["timestamp"].dt.strftime("%Y-%m-%dT%H:%M:%SZ")
            log.warning(
                "No flight was being tracked then. The tracks run from %s to %s.", span.min(), span.max()
            )
        movable = _movable(fixes, rows)
        rows, ms = rows[movable], ms[movable]
        dispatch = self.dispatch(fixes, rows, forks)
        self._report_fallbacks(dispatch, fixes)

        def tables(start: int) -> tuple[pl.DataFrame, pl.DataFrame]:
            part = slice(start, start + CHUNK)
            age_s = (ms[part] - fixes.ms[rows[part]]).astype(np.float32) / 1000
            issues = Issues(
                cleaned.tracks["flight_id"][rows[part]],
                ms[part],
                age_s,
                dispatch.chosen[part],
                dispatch.names,
            )
            paths = dispatch.paths(part)
            progress(start / len(rows))
            return forecast_table(issues, paths, horizons_s), alternatives_table(issues, paths, horizons_s)

        parts = in_parallel(tables, range(0, len(rows), CHUNK)) or [
            (FORECASTS.to_frame(), ALTERNATIVES.to_frame())
        ]
        best, others = (pl.concat(part) for part in zip(*parts, strict=True))
        return Forecasts(best, others, cleaned.tracks)

    def dispatch(self, fixes: Fixes, rows: Array, forks: bool = False) -> Dispatch:
        """This model where it applies, then ``general``, then dead reckoning."""
        # Loaded only if needed. What general has passed over as the first choice, it would pass over again.
        second = [] if self._is_general else [_general]
        return Dispatch([lambda: self.method, *second, DeadReckoning], fixes, rows, forks)

    def _report_fallbacks(self, dispatch: Dispatch, fixes: Fixes) -> None:
        reasons = {
            ON_GROUND: "are on the ground, so their paths end at once",
            GENERAL: f"are outside the region or sampling rate of {self.method.name}, and use general",
            DeadReckoning.name: f"have too little history for a model ({FEWEST_FIXES} fixes over "
            f"{SHORTEST_HISTORY_S} s, with an altitude) or are under {SLOWEST_KT} kt, and use dead reckoning",
        }
        for index, name in enumerate(dispatch.names):
            rows = dispatch.rows[dispatch.chosen == index]
            if len(rows) and name != self.method.name:
                example = fixes.tracks["flight_id"][int(rows[0])]
                advice = _when_airborne(fixes, example) if name == ON_GROUND else ""
                log.warning(
                    "%s of %s forecasts (such as %s) %s.",
                    f"{len(rows):,}",
                    f"{len(dispatch.rows):,}",
                    example,
                    reasons[name] + advice,
                )

    @classmethod
    def train(
        cls,
        tracks: Source,
        *,
        flights: Source | None = None,
        validation: Source | None = None,
        architecture: str | None = None,
        budget: Duration = "20m",
        start_from: str | Path | None = None,
        seed: int = 0,
        without: Sequence[str] = (),
        settings: Mapping[str, float] | None = None,
        optimiser: str | None = None,
        credit: str = "",
        report: "Callable[[Check], None]" = lambda _: None,
    ) -> "Forecaster":
        """Train on some flights, and calibrate on others. Needs the ``train`` extra."""
        from foretrack.forecast.training import Recipe, train

        recipe = Recipe(architecture, seconds(budget), seed, without, settings or {}, credit, optimiser)
        start = None if start_from is None else Learned(ModelFile.load(start_from, KIND))
        held = None if validation is None else read(validation, flights)
        return cls(Learned(train(read(tracks, flights), held, recipe, start, report)))

    def save(self, path: str | Path) -> None:
        if not isinstance(self.method, Learned):
            raise ModelError(f"{self.method.name} has nothing to save")
        self.method.file.save(Path(path))

    def evaluate(self, tracks: Source, *, flights: Source | None = None, **options: Any) -> "Evaluation":
        """Errors beside the baselines. See ``foretrack.forecast.evaluation.evaluate`` for the options."""
        from foretrack.forecast.evaluation import evaluate

        return evaluate([self], read(tracks, flights), **options)


def _when_airborne(fixes: Fixes, flight_id: str) -> str:
    rows = np.flatnonzero(fixes.tracks["flight_id"] == flight_id)
    times = fixes.tracks["timestamp"][rows[~taxiing(fixes, rows)]].dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    if times.is_empty():
        return ""
    return f". That one flew from {times[0]} to {times[-1]}: give a time in that span as --at, or use --every"


def _horizons(horizon: Duration) -> Array:
    if not STEP_S <= seconds(horizon) <= LONGEST_HORIZON_S:
        raise InputError(
            f"the horizon must be from {STEP_S} s to {LONGEST_HORIZON_S // 60} minutes, not {horizon}"
        )
    return np.arange(STEP_S, seconds(horizon) + 1e-6, STEP_S).astype(np.int32)


def _movable(fixes: Fixes, rows: Array) -> Array:
    """Mark the fixes that show any motion to continue. A lone position shows none."""
    lone = fixes.history_start[rows] == rows
    reported = velocity(fixes, rows[lone])
    lone[lone] = np.isnan(reported["groundspeed"] + reported["track"]) & ~taxiing(fixes, rows[lone])
    if lone.any():
        log.warning(
            "%s forecasts (such as %s) were not made: the flight had a single fix, with no speed and track.",
            f"{lone.sum():,}",
            fixes.tracks["flight_id"][int(rows[lone][0])],
        )
    marked: Array = ~lone
    return marked
