"""Paths as the tables that users get."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.arrays import Array
from foretrack.forecast.frames import Frames
from foretrack.forecast.paths import ABOVE, AHEAD, ALTITUDE, BELOW, RADIUS, RIGHT, Paths, sample
from foretrack.forecast.physics import DeadReckoning
from foretrack.tracks.schema import TIME, to_times

_POSITION = dict.fromkeys(("latitude", "longitude", "altitude"), pl.Float64())
_ISSUE = {"flight_id": pl.String(), "issued_at": TIME}
FORECASTS = pl.Schema(
    _ISSUE
    | {"horizon": pl.Int32()}
    | _POSITION
    | dict.fromkeys(("radius_90", "altitude_low", "altitude_high"), pl.Float64())
    | {"landing_at": TIME, "model": pl.String()}
)
ALTERNATIVES = pl.Schema(
    _ISSUE | {"alternative": pl.Int32(), "weight": pl.Float64(), "horizon": pl.Int32()} | _POSITION
)

# A fork is worth showing if it is this likely, and strays this far from the best guess.
LIGHTEST_FORK = 0.05
NEAREST_FORK_KM = 2
NEAREST_FORK_RADII = 0.4


@dataclass(frozen=True)
class Issues:
    """Who each forecast is for, when it is issued, how old the last fix is then, and by which method."""

    flight_id: pl.Series
    ms: Array
    age_s: Array
    method: Array
    method_names: list[str]

    def __getitem__(self, rows: Array) -> "Issues":
        return Issues(
            self.flight_id[rows], self.ms[rows], self.age_s[rows], self.method[rows], self.method_names
        )


def landing_times(issues: Issues, paths: Paths) -> pl.Series:
    seconds = np.where(np.isfinite(paths.landing_s), np.maximum(paths.landing_s - issues.age_s, 1), np.nan)
    return to_times(issues.ms + 1000 * seconds.round())


def forecast_table(issues: Issues, paths: Paths, horizons_s: Array) -> pl.DataFrame:
    points = paths.at(issues.age_s, horizons_s)
    issue, step = np.nonzero(horizons_s <= paths.last_horizon(issues.age_s)[:, None])
    kept, horizon = issue * len(horizons_s) + step, horizons_s[step]
    latitude, longitude = geo.to_degrees(paths.frames.place(points[..., AHEAD], points[..., RIGHT]))
    altitude, radius, below, above = (
        points.reshape(-1, 6)[kept, value] for value in (ALTITUDE, RADIUS, BELOW, ABOVE)
    )
    reckoned = horizon > (paths.trusted_s - issues.age_s)[issue]
    methods = pl.Series([*issues.method_names, DeadReckoning.name])
    index = pl.Series(issue.astype(np.uint32))
    columns = {
        "flight_id": issues.flight_id.gather(index),
        "issued_at": to_times(issues.ms).gather(index),
        "horizon": horizon,
        "latitude": _degrees(latitude.take(kept)),
        "longitude": _degrees(longitude.take(kept)),
        "altitude": _feet(altitude),
        "radius_90": radius.astype(np.float64).round(3),
        "altitude_low": _feet(np.maximum(altitude - below, np.minimum(altitude, 0))),
        "altitude_high": _feet(altitude + above),
        "landing_at": landing_times(issues, paths).gather(index),
        "model": methods.gather(np.where(reckoned, len(methods) - 1, issues.method[issue]).astype(np.uint32)),
    }
    return pl.DataFrame(columns)


def alternatives_table(issues: Issues, paths: Paths, horizons_s: Array) -> pl.DataFrame:
    """The forks that leave the best guess, likeliest first. The weight that is left over is the best guess's."""
    if paths.forks is None or paths.fork_weights is None:
        return ALTERNATIVES.to_frame()
    seconds = issues.age_s[:, None] + horizons_s
    best = sample(paths.points, seconds)
    offsets = np.stack([sample(fork, seconds) for fork in paths.forks.swapaxes(0, 1)], axis=1)
    limit = np.maximum(NEAREST_FORK_RADII * best[..., RADIUS], NEAREST_FORK_KM)[:, None]
    strays = (np.hypot(offsets[..., AHEAD], offsets[..., RIGHT]) > limit).any(axis=2)
    weights = paths.fork_weights * (strays & (paths.fork_weights >= LIGHTEST_FORK))
    ranked = np.argsort(-weights, axis=1, kind="stable")
    issue, rank = np.nonzero(np.take_along_axis(weights, ranked, axis=1))
    fork = ranked[issue, rank]
    points = best[issue, :, :RADIUS] + offsets[issue, fork]
    frames = Frames(paths.frames.axes[issue])
    latitude, longitude = geo.to_degrees(frames.place(points[..., AHEAD], points[..., RIGHT]))
    each = len(horizons_s)
    columns = {
        "flight_id": issues.flight_id.gather(issue.repeat(each)),
        "issued_at": to_times(issues.ms[issue].repeat(each)),
        "alternative": (rank + 1).repeat(each),
        "weight": (np.floor(weights[issue, fork].astype(np.float64) * 1000) / 1000).repeat(each),
        "horizon": np.tile(horizons_s, len(issue)),
        "latitude": _degrees(latitude.ravel()),
        "longitude": _degrees(longitude.ravel()),
        "altitude": np.maximum(points[..., ALTITUDE], np.minimum(best[issue, :, ALTITUDE], 0))
        .ravel()
        .round(),
    }
    return pl.DataFrame(columns, schema=ALTERNATIVES)


def last_steps(best: pl.DataFrame) -> pl.DataFrame:
    """Each forecast's last row: where it is at the horizon, or where it lands."""
    return best.filter(pl.col("horizon").shift(-1).fill_null(0) <= pl.col("horizon"))


def _degrees(values: Array) -> Array:
    """To about a metre, which is all that single precision holds."""
    return values.astype(np.float64).round(5)


def _feet(values: Array) -> pl.Series:
    return pl.Series(values.round().astype(np.float64), nan_to_null=bool(np.isnan(values).any()))
