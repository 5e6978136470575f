"""Stays in sectors, from predicted routes, flown tracks or forecasts."""

import logging

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.airspace.paths import Paths
from foretrack.airspace.volumes import Airspace
from foretrack.arrays import Array, previous
from foretrack.errors import InputError
from foretrack.routes.flights import codes, named
from foretrack.routes.trajectories import Trajectories
from foretrack.units import KM_PER_NM

log = logging.getLogger(__name__)

# A circle that holds 90% of a round normal distribution has this radius, in standard deviations.
RADIUS_90_SIGMAS = 2.146
# The variants of a forecast: probability, standard deviations to the left, and the share of the altitude band.
FORECAST_VARIANTS = ((0.4, 0, 0), (0.15, 1.8, 0), (0.15, -1.8, 0), (0.15, 0, 1), (0.15, 0, -1))
NO_STAYS = pl.DataFrame(
    schema={
        **dict.fromkeys(("path", "sector"), pl.Int64),
        **{
            f"{side}_{name}": pl.Float64 for side in ("entry", "exit") for name in ("s", "altitude", "spread")
        },
        **{"flight_id": pl.String, "alternative": pl.Int32, "seed": pl.Int64},
        **{"from_share": pl.Float64, "to_share": pl.Float64, "enters": pl.Boolean},
    }
)


def stays_of(airspace: Airspace, trajectories: Trajectories) -> pl.DataFrame:
    """Each stay of each timed trajectory. It happens in the draws between ``from_share`` and ``to_share``."""
    reached = pl.col("probability").cum_sum().over("flight_id") / pl.col("probability").sum().over(
        "flight_id"
    )
    about = trajectories.about.with_row_index("path").sort("alternative", maintain_order=True)
    about = about.with_columns(to_share=reached, seed=codes(about["flight_id"]))
    about = about.with_columns(from_share=pl.col("to_share").shift(fill_value=0).over("flight_id")).filter(
        "timed"
    )
    stays = airspace.stays(trajectories.paths)
    kept = ("flight_id", "alternative", "seed", "from_share", "to_share")
    stays = stays.join(about.select(pl.col("path").cast(pl.Int64), *kept), on="path", maintain_order="left")
    return stays.with_columns(enters=pl.lit(True))


def check_clocks(ids: pl.Series, timed: Array) -> None:
    advice = "give departure_at or arrival_at in --flights, or a timestamp for its points"
    if not timed.any():
        raise InputError(f"no flight has a clock: {advice}")
    if not timed.all():
        log.warning(
            "not counted, for lack of a clock: %s; %s",
            named(ids.filter(~timed).unique(maintain_order=True)),
            advice,
        )


def as_given(table: pl.DataFrame) -> Trajectories:
    """Tracks, or routes with their alternatives, exactly as they are."""
    table = table.with_columns(
        pl.lit(value).alias(name)
        for name, value in (("alternative", 0), ("probability", 1.0))
        if name not in table
    )
    paths, firsts = Paths.of(table, ("flight_id", "alternative"))
    values = {name: paths.filled(column) for name, column in paths.values.items()}
    timed, levelled = (
        np.logical_or.reduceat(~np.isnan(values[name]), paths.first) for name in ("seconds", "altitude")
    )
    check_clocks(firsts["flight_id"], timed)
    if not levelled.all():
        log.warning("not counted, for lack of an altitude: %s", named(firsts["flight_id"].filter(~levelled)))
    about = firsts.select("flight_id", pl.col("alternative").cast(pl.Int32), "probability", timed=timed)
    return Trajectories(paths.with_values(**values, spread=np.zeros(table.height)), about)


def from_forecasts(forecasts: pl.DataFrame) -> Trajectories:
    """Each flight's latest forecast, and variants of it to the sides and ends of its stated uncertainty."""
    newest = forecasts.filter(pl.col("issued_at") == pl.col("issued_at").max().over("flight_id"))
    if newest.height < forecasts.height:
        log.info("counting each flight's latest forecast")
    newest = newest.unique(["flight_id", "horizon"], keep="first", maintain_order=True).sort(
        "flight_id", "horizon"
    )
    newest = newest.with_columns(
        timestamp=pl.col("issued_at") + pl.duration(milliseconds=1000 * pl.col("horizon"))
    )
    best = as_given(newest)
    paths = best.paths
    sigma_km = newest["radius_90"].fill_null(0).to_numpy() / RADIUS_90_SIGMAS
    neighbour = np.arange(newest.height) - 1
    neighbour[paths.first] = np.minimum(paths.first + 1, paths.last)
    left = geo.normalised(np.cross(paths.position[neighbour], paths.position))
    left[paths.first] *= -1
    step_s = np.maximum(paths.values["seconds"] - previous(paths.values["seconds"]), 1)
    spread = sigma_km / np.maximum(paths.step_nm * KM_PER_NM / step_s, 0.05) * (paths.along > 0)
    altitude = paths.values["altitude"]
    bands = {way: newest[name].to_numpy() for way, name in ((1, "altitude_high"), (-1, "altitude_low"))} | {
        0: altitude
    }
    variants = [
        Trajectories(
            Paths(
                paths.counts,
                geo.normalised(geo.travel(paths.position, left, sigmas * sigma_km)),
                paths.values
                | {"altitude": np.where(np.isnan(bands[way]), altitude, bands[way]), "spread": spread},
            ),
            best.about.with_columns(alternative=pl.lit(number, pl.Int32), probability=probability),
        )
        for number, (probability, sigmas, way) in enumerate(FORECAST_VARIANTS)
    ]
    return Trajectories.joined(variants)


def forecast_stays(airspace: Airspace, forecasts: Trajectories) -> pl.DataFrame:
    """An aircraft that is in a sector when its forecast begins does not enter it."""
    stays, paths = stays_of(airspace, forecasts), forecasts.paths
    begins = paths.values["seconds"][paths.first][stays["path"].to_numpy()]
    return stays.with_columns(enters=pl.col("entry_s") > pl.Series(begins) + 0.5)
