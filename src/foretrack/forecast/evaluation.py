"""Scoring forecasters beside the baselines, on the same forecasts."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.forecast.forecaster import CHUNK, Forecaster
from foretrack.forecast.labels import flown
from foretrack.forecast.paths import ABOVE, AHEAD, ALTITUDE, BELOW, LONGEST_HORIZON_S, RADIUS, RIGHT
from foretrack.forecast.physics import ConstantTurn, DeadReckoning
from foretrack.forecast.protocol import PROTOCOLS, Protocol, landing_issues, minute_issues, sound_flights
from foretrack.forecast.survey import is_sparse
from foretrack.learning.intervals import blocks, mean_interval
from foretrack.learning.runtime import in_parallel
from foretrack.tracks.cleaning import clean
from foretrack.tracks.fixes import Fixes
from foretrack.tracks.schema import to_times

LEVEL_FT_PER_MIN = 300
PHASES = ("all", "climb", "level", "descent")


@dataclass(frozen=True)
class Evaluation:
    """``errors`` has a row for each model, phase and horizon, and ``landings`` one for each model.

    Intervals are 95%, from resampling ``intervals_by``. ``scores`` has every forecast's error.
    """

    protocol: Protocol
    flights: int
    left_out: int
    intervals_by: str
    errors: pl.DataFrame
    landings: pl.DataFrame
    scores: pl.DataFrame
    tracks: pl.DataFrame

    def summary(self) -> str:
        return (
            f"{self.protocol.name.capitalize()} protocol on {self.flights - self.left_out:,} flights; "
            f"{self.left_out:,} more were left out for a position jump or a gap over "
            f"{self.protocol.longest_gap_s} s. Intervals are 95%, by {self.intervals_by}."
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "summary": self.summary(),
            "protocol": asdict(self.protocol),
            "flights": self.flights,
            "left_out": self.left_out,
            "intervals_by": self.intervals_by,
            "errors": self.errors.to_dicts(),
            "landings": self.landings.to_dicts(),
        }


def evaluate(
    forecasters: Sequence[Forecaster],
    tracks: pl.DataFrame,
    protocol: str | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> Evaluation:
    """``protocol`` is ``"terminal"`` or ``"enroute"``. By default it follows the sampling rate."""
    if protocol is not None and protocol not in PROTOCOLS:
        raise InputError(f"{protocol!r} is not a protocol; choose from {', '.join(PROTOCOLS)}")
    cleaned = clean(tracks)
    fixes = Fixes(cleaned.tracks)
    rules = PROTOCOLS[protocol or ("enroute" if is_sparse(fixes) else "terminal")]
    sound = sound_flights(fixes, cleaned.flights_with_jumps, rules)
    rows, ms = minute_issues(fixes, sound, rules)
    if not len(rows):
        raise InputError(
            f"nothing to score: the {rules.name} protocol needs a flight of over "
            f"{rules.history_s + rules.horizons_s[0]} s with no position jump and no gap over {rules.longest_gap_s} s"
        )
    gates, left_s = landing_issues(fixes, sound)
    block, intervals_by = blocks(fixes.ms[fixes.first], fixes.flight[rows])
    baselines = [Forecaster(physics(rules.baseline_s)) for physics in (DeadReckoning, ConstantTurn)]
    models = [model for model in forecasters if not isinstance(model.method, DeadReckoning)] + baselines

    scores, landings, names = [], [], []
    for done, model in enumerate(models):
        progress(done / len(models))
        name = model.method.name
        names.append(f"{name} ({done + 1})" if name in names else name)
        scored, landing_s = _score(model, fixes, rows, ms, gates, rules)
        scores.append(
            scored.with_columns(model=pl.lit(names[-1]), block=block[scored["flight"]]).drop("flight")
        )
        if model.predicts_landings and len(gates):
            landings.append(_landing_error(names[-1], landing_s, left_s, block[fixes.flight[gates]]))
    if len(gates):
        constant = np.full(len(gates), np.median(left_s))
        landings.append(_landing_error("best constant", constant, left_s, block[fixes.flight[gates]]))
    all_scores = pl.concat(scores)
    return Evaluation(
        rules,
        len(sound),
        int((~sound).sum()),
        intervals_by,
        _errors(all_scores),
        pl.DataFrame(landings),
        all_scores,
        cleaned.tracks,
    )


def _score(
    model: Forecaster, fixes: Fixes, rows: Array, ms: Array, gates: Array, rules: Protocol
) -> tuple[pl.DataFrame, Array]:
    """Each forecast's errors at each horizon that its flight lasts, and the landing times given at the gates."""
    dispatch = model.dispatch(fixes, np.concatenate([rows, gates]))
    horizons = np.array(rules.horizons_s)

    def part(start: int) -> pl.DataFrame:
        chunk = slice(start, min(start + CHUNK, len(rows)))
        age_ms = ms[chunk] - fixes.ms[rows[chunk]]
        paths = dispatch.paths(chunk)
        points = paths.at(age_ms / 1000, horizons).astype(np.float64)
        guess = geo.normalised(paths.frames.place(points[..., AHEAD], points[..., RIGHT]))
        offset_ms = age_ms[:, None] + 1000 * horizons
        truth, altitude, lasted = flown(fixes, rows[chunk], offset_ms)
        heading = geo.onward(flown(fixes, rows[chunk], offset_ms - 1000 * rules.baseline_s)[0], truth)
        miss, km = (guess - truth) * geo.EARTH_RADIUS_KM, geo.distance_km(guess, truth)
        height = altitude - points[..., ALTITUDE]
        climb = fixes.motion(rows[chunk], max(rules.baseline_s, 60)).ft_per_s * 60
        issue, step = np.nonzero(lasted)
        latitude, longitude = geo.to_degrees(fixes.position[rows[chunk][issue]])
        in_band = (height >= -points[..., BELOW]) & (height <= points[..., ABOVE])
        columns = {
            "flight": fixes.flight[rows[chunk][issue]],
            "flight_id": fixes.tracks["flight_id"][rows[chunk][issue]],
            "issued_at": to_times(ms[chunk][issue]),
            "latitude": latitude,
            "longitude": longitude,
            "phase": pl.Series(PHASES)[
                (2 - np.sign(climb) * (np.abs(climb) > LEVEL_FT_PER_MIN)).astype(int)[issue]
            ],
            "horizon": horizons[step],
            "error_km": km[lasted],
            "along_km": np.abs(geo.dot(miss, heading))[lasted],
            "across_km": np.abs(geo.dot(miss, np.cross(heading, truth)))[lasted],
            "altitude_ft": np.abs(height)[lasted],
            "radius_km": points[..., RADIUS][lasted],
            "radius_holds": (km <= points[..., RADIUS])[lasted],
            "band_holds": np.where(np.isnan(height), np.nan, in_band)[lasted],
        }
        return pl.DataFrame(columns, nan_to_null=True)

    def landing(start: int) -> Array:
        return dispatch.paths(slice(start, start + CHUNK)).landing_s

    landing_s = in_parallel(landing, range(len(rows), len(rows) + len(gates), CHUNK))
    return pl.concat(in_parallel(part, range(0, len(rows), CHUNK))), np.concatenate([[], *landing_s])


def _errors(scores: pl.DataFrame) -> pl.DataFrame:
    keys = ["model", "phase", "horizon"]
    measures = ["error_km", "along_km", "across_km", "altitude_ft", "radius_km", "radius_holds", "band_holds"]
    scores = scores.select(*keys, "block", *measures)
    scores = pl.concat([scores.with_columns(phase=pl.lit("all")), scores])
    summaries = []
    for key, group in scores.group_by(keys, maintain_order=True):
        low, high = mean_interval(group["error_km"].to_numpy(), group["block"].to_numpy())
        means = group.select(measures).mean().row(0, named=True)
        summaries.append(
            dict(zip(keys, key, strict=True))
            | {"forecasts": group.height, **means, "low_km": low, "high_km": high}
        )
    reckoned = (
        pl.col("error_km").filter(pl.col("model") == DeadReckoning.name).first().over("phase", "horizon")
    )
    return (
        pl.DataFrame(summaries)
        .with_columns(of_dead_reckoning=(pl.col("error_km") / reckoned).fill_nan(None))
        .select(*keys, "forecasts", "error_km", "low_km", "high_km", "of_dead_reckoning", *measures[1:])
        .sort(pl.col("phase").cast(pl.Enum(PHASES)), "horizon", maintain_order=True)
    )


def _landing_error(name: str, landing_s: Array, left_s: Array, block: Array) -> dict[str, Any]:
    """A landing that was not foreseen counts as one given for 30 minutes ahead."""
    error = np.abs(np.clip(landing_s, 0, LONGEST_HORIZON_S) - left_s)
    low, high = mean_interval(error, block)
    foreseen = float(np.isfinite(landing_s).mean())
    return {
        "model": name,
        "landings": len(error),
        "foreseen": foreseen,
        "error_s": float(error.mean()),
        "low_s": low,
        "high_s": high,
    }
