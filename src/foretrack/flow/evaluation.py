"""Measuring predicted counts against those of the flown tracks."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from foretrack.airspace.volumes import Airspace
from foretrack.arrays import Array
from foretrack.flow import counts
from foretrack.flow.stays import as_given, stays_of
from foretrack.routes.evaluation import PREVIOUS, Bench
from foretrack.routes.flights import Flights
from foretrack.routes.prediction import Setting
from foretrack.routes.trajectories import Trajectories
from foretrack.tracks.schema import TIME, to_times

STEPS_S = (60, 900)
SCHEDULE_SPREAD_S = 900
ACTUAL, SCHEDULED = "actual take-off", "scheduled"


def count_errors(bench: Bench, base: Setting, airspace: Airspace) -> pl.DataFrame:
    """Mean absolute errors over all sectors and periods, for the flights that are scored before filing.

    ``lower_by`` is how far, in percent, the error of occupancy is below that of the previous day's routes.
    """
    rows: list[dict[str, object]] = []
    for clock, scored in (
        (ACTUAL, np.ones(len(bench.later), bool)),
        (SCHEDULED, ~np.isnan(bench.later.clock_s)),
    ):
        if not scored.any():
            continue
        legs = bench.history.table["flight_id"][
            bench.history.rows_of(bench.later.table["flight_id"].filter(scored))
        ]
        flown = bench.tracks.filter(pl.col("flight_id").is_in(legs.implode()))
        truth = counts.weighted(stays_of(airspace, as_given(flown)))
        if truth.is_empty():
            continue
        guesses = list(_guesses(bench, base, airspace, clock, np.flatnonzero(scored)))
        for step_s in STEPS_S:
            periods = counts.Periods.covering(truth, step_s, len(airspace.names))
            real = counts.count(truth, airspace.names, periods)
            for method, stays, spread_s in guesses:
                found = counts.count(counts.weighted(stays), airspace.names, periods, spread_s)
                busy = (real["occupancy"] > 0) | (found["occupancy_high"] > 0)
                in_range = real["occupancy"].is_between(found["occupancy_low"], found["occupancy_high"])
                rows.append(
                    {
                        "clock": clock,
                        "period_s": step_s,
                        "method": method,
                        **{
                            f"{name}_error": (found[name] - real[name]).abs().mean()
                            for name in ("entries", "occupancy")
                        },
                        "in_range": in_range.filter(busy).mean(),
                    }
                )
    if not rows:
        return pl.DataFrame()
    gain = 1 - pl.col("occupancy_error") / pl.col("occupancy_error").first().over("clock", "period_s")
    return pl.DataFrame(rows).with_columns(
        pl.col("^.*_error$").round(4),
        (pl.col("in_range") * 100).round(1),
        lower_by=(100 * gain).fill_nan(0).round(1),
    )


def _guesses(
    bench: Bench, base: Setting, airspace: Airspace, clock: str, rows: Array
) -> Iterator[tuple[str, pl.DataFrame, float]]:
    takeoff = np.array([bench.takeoffs[name] for name in bench.later.table["flight_id"][rows]])
    spread_s = SCHEDULE_SPREAD_S * (clock == SCHEDULED)

    def clocked(flights: Flights) -> Flights:
        flights = flights.take(rows)
        if clock == SCHEDULED:
            return flights
        table = flights.table.with_columns(
            departure_at=to_times(takeoff * 1000), arrival_at=pl.lit(None, TIME)
        )
        return replace(flights, table=table)

    def flown(flights: Flights, **changes: object) -> pl.DataFrame:
        setting = bench.setting(base, alternatives=True, **changes)
        return pl.concat(setting.in_batches(clocked(flights), lambda batch: stays_of(airspace, batch)))

    previous = flown(bench.previous, keep_plans=True)
    yield PREVIOUS, previous.with_columns(entry_spread=0.0, exit_spread=0.0), 0
    yield f"{PREVIOUS}, with ranges", previous, spread_s
    later, tracks = clocked(bench.later), bench.previous_tracks.take(rows)
    start = later.clock_s - later.counts_back * tracks.values["seconds"][tracks.last]
    tracks = tracks.with_values(
        seconds=tracks.values["seconds"] + start[tracks.owner], spread=0 * tracks.along
    )
    yield (
        "previous day's track",
        stays_of(airspace, Trajectories.of(tracks, later, np.arange(len(rows)))),
        0,
    )
    yield "no flights at all", previous.clear(), 0
    name = base.model.file.name
    yield f"{name}, before filing", flown(bench.unfiled, history=bench.history), spread_s
    if bench.has_plans:
        yield f"{name}, current plan", flown(bench.later), spread_s
