"""The load on an airspace, from any kind of traffic."""

import logging
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from foretrack.airspace.volumes import Airspace, AirspaceSource
from foretrack.errors import InputError
from foretrack.flow import capacity, clusters, counts, stays
from foretrack.learning.runtime import in_parallel
from foretrack.progress import task
from foretrack.readers import ReadOptions, Source
from foretrack.routes.flights import Flights, named
from foretrack.routes.plans import read_traffic
from foretrack.routes.prediction import Setting
from foretrack.routes.predictor import RoutePredictor, tell
from foretrack.routes.trajectories import Trajectories
from foretrack.units import Duration, seconds

log = logging.getLogger(__name__)

POINTS_AT_ONCE = 100_000


class SectorLoad:
    """Counts in periods of ``every``, from plans, schedules, predicted routes, forecasts or flown tracks.

    Plans and schedules are first predicted by ``predictor``, unless ``keep_plans``. Of sources that hold both
    plans and tracks, ``flown`` picks the tracks. ``clock_spread`` is the standard deviation of take-off times.
    """

    @task("Placing flights in sectors")
    def __init__(
        self,
        traffic: Source,
        sectors: Airspace | AirspaceSource,
        flights: Source = None,
        *,
        predictor: RoutePredictor | None = None,
        every: Duration = "15m",
        clock_spread: Duration | None = None,
        keep_plans: bool = False,
        flown: bool = False,
        options: ReadOptions | None = None,
    ) -> None:
        self.airspace, self._options = Airspace.of(sectors), options
        self._step_s, self._clock_spread_s = seconds(every), seconds(clock_spread) if clock_spread else 0
        self._predictor = predictor or RoutePredictor()
        self._flights: Flights | None = None
        self._given: list[Trajectories] = []
        self._setting = replace(self._predictor.setting, keep_plans=keep_plans)
        read = read_traffic(traffic, flights, self._predictor.navigation, options)
        self._weights = read.details()
        parts = []
        if flown or (read.flown and not (read.plans or read.routes or read.forecasts)):
            self._given = _in_parts(stays.as_given(read.tracks()))
        elif read.forecasts:
            if read.plans or read.routes or read.flown:
                raise InputError("give forecasts on their own, so that no flight is counted twice")
            forecasts = stays.from_forecasts(pl.concat(read.forecasts))
            parts = [stays.forecast_stays(self.airspace, forecasts)]
            self._given = [forecasts]
        elif read.routes and not read.plans and any(part["timestamp"].count() for part in read.routes):
            routes = pl.concat(read.routes).sort("flight_id", "alternative", maintain_order=True)
            self._given = _in_parts(stays.as_given(routes))
        else:
            if read.flown:
                log.info("counting the plans, not the tracks beside them; --flown counts those")
            if read.routes and not read.plans:  # They lack only a clock, and are not predicted again.
                self._setting = replace(self._setting, keep_plans=True)
            self._flights = read.flights()
            stays.check_clocks(self._flights.table["flight_id"], self._flights.has_clock)
            parts = self._predict(self._flights, self._setting)
        parts = parts or in_parallel(lambda part: stays.stays_of(self.airspace, part), self._given)
        self._stays = counts.weighted(pl.concat(parts), self._weights)
        if self._stays.is_empty():
            log.warning("no flight enters a sector; check the sectors' positions and levels")

    def _predict(self, flights: Flights, setting: Setting) -> list[pl.DataFrame]:
        found = setting.in_batches(flights, lambda batch: (stays.stays_of(self.airspace, batch), batch.about))
        tell(pl.concat(about for _, about in found), setting)
        return [part for part, _ in found]

    @cached_property
    def periods(self) -> counts.Periods:
        return counts.Periods.covering(
            self._stays, self._step_s, len(self.airspace.names), self._clock_spread_s
        )

    @cached_property
    @task("Counting")
    def _counts(self) -> pl.DataFrame:
        return counts.count(self._stays, self.airspace.names, self.periods, self._clock_spread_s)

    def counts(self) -> pl.DataFrame:
        """Entries and occupancy, with 80% ranges, for every sector and period."""
        return self._counts

    def totals(self) -> pl.DataFrame:
        """Each sector that has traffic, busiest first, with its highest occupancy and when that is."""
        peak = pl.col("occupancy", "occupancy_low", "occupancy_high", "start").get(
            (pl.col("occupancy") + pl.col("mean_occupancy") / 1e4).arg_max()
        )
        totals = (
            self.counts()
            .group_by("sector")
            .agg(
                pl.col("entries").sum().round(1),
                peak,
                used=pl.col("mean_occupancy").sum() + pl.col("entries").sum() > 0,
            )
        )
        return (
            totals.filter("used")
            .drop("used")
            .rename({"start": "peak_at"})
            .sort("entries", "sector", descending=[True, False])
        )

    def sequences(self) -> pl.DataFrame:
        """The sectors that each flight's best guess passes through, in order."""
        return self.airspace.named(
            self._stays.filter(pl.col("alternative") == 0).sort("flight_id", "entry_s", "sector")
        )

    def hotspots(self, capacities: Source) -> pl.DataFrame:
        limits = capacity.read_capacities(capacities)
        is_sector = limits["sector"].is_in(self.airspace.names)
        if not is_sector.all():
            log.warning(
                "capacities for what is no sector give no hotspots: %s",
                named(limits["sector"].filter(~is_sector)),
            )
        return capacity.hotspots(capacity.against(self.counts(), limits, self.periods.step_s))

    @task("Finding clusters")
    def clusters(
        self, close_nm: float = clusters.CLOSE_NM, close_ft: float = clusters.CLOSE_FT
    ) -> pl.DataFrame:
        """Groups of flights whose best guesses come under both distances of each other, inside the sectors."""

        def sample(batch: Trajectories) -> pl.DataFrame:
            return clusters.sampled(batch, stays.stays_of(self.airspace, batch))

        if self._flights is None:
            parts = in_parallel(sample, self._given)
        else:
            parts = replace(self._setting, alternatives=False).in_batches(self._flights, sample)
        return clusters.clusters(
            pl.concat(parts), self.airspace.names, self.periods.step_s, close_nm, close_ft
        )

    @task("Comparing configurations")
    def compare(self, configurations: Source, capacities: Source, staffing: Source = None) -> pl.DataFrame:
        """The overload of each configuration in each period, and whether it can be staffed."""
        return capacity.compare(
            self._stays,
            self.airspace.names,
            capacity.read_configurations(configurations, self.airspace.names),
            capacity.read_capacities(capacities),
            capacity.read_staffing(staffing, self.periods, self._options),
            self.periods,
            self._clock_spread_s,
        )

    @staticmethod
    def summary_of(comparison: pl.DataFrame) -> pl.DataFrame:
        """From ``compare``: how each configuration does over all periods."""
        return comparison.group_by("configuration", "positions", maintain_order=True).agg(
            periods=pl.len(),
            possible=pl.col("possible").sum(),
            overloaded=(pl.col("overload") > 0).sum(),
            highest_use=pl.col("highest_use").max(),
        )

    def opening_scheme(self, comparison: pl.DataFrame) -> pl.DataFrame:
        """From ``compare``: the least overload, then the fewest positions and changes."""
        return capacity.opening_scheme(comparison, self.periods.step_s)


def _in_parts(trajectories: Trajectories) -> list[Trajectories]:
    """Parts that keep each flight's alternatives together."""
    paths = trajectories.paths
    starts = np.flatnonzero(trajectories.about.select(pl.col("flight_id").is_first_distinct()).to_series())
    cuts = starts[np.flatnonzero(np.diff(paths.first[starts] // POINTS_AT_ONCE)) + 1]
    return [trajectories.take(rows) for rows in np.split(np.arange(len(paths)), cuts)]
