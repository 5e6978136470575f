"""The traffic that a load is counted from: plans, live forecasts, or either with detours."""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np
import polars as pl

from foretrack.airspace.reservations import Reservations
from foretrack.airspace.volumes import Airspace
from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.flow import counts, detours
from foretrack.flow.plans import Plans
from foretrack.flow.priority import give_way
from foretrack.flow.stays import NO_STAYS, forecast_stays, from_forecasts, stays_of
from foretrack.flow.whatif import during, spans_of
from foretrack.routes.flights import FLIGHT_COLUMNS, with_all
from foretrack.routes.trajectories import Trajectories

Basis = Literal["predicted", "plans", "forecasts"]
NO_CROSSINGS = NO_STAYS.select("flight_id", "alternative")
FLIGHTS_AT_ONCE = 512


class Demand(ABC):
    """``details`` is the table of flights."""

    airspace: Airspace
    basis: Basis
    details: pl.DataFrame
    stays: pl.DataFrame

    @abstractmethod
    def routes(self, ids: list[str]) -> Trajectories:
        """What is counted for these flights, with its alternatives. There must be at least one."""

    @abstractmethod
    def airborne(self, start_s: Array, end_s: Array) -> list[str]:
        """The flights that may be in the air during any of these times."""

    def stays_of(self, routes: Trajectories) -> pl.DataFrame:
        cross = forecast_stays if self.basis == "forecasts" else stays_of
        return counts.weighted(cross(self.airspace, routes), self.details)

    def through(self, reserved: Reservations, ids: list[str] | None = None) -> pl.DataFrame:
        """The ``flight_id`` and ``alternative`` of each route that is in an area while it is reserved."""
        ids = self.airborne(*reserved.changes_from(None)) if ids is None else ids
        parts = [NO_CROSSINGS]
        for first in range(0, len(ids), FLIGHTS_AT_ONCE):
            routes = self.routes(ids[first : first + FLIGHTS_AT_ONCE])
            give_way()
            met = routes.about[reserved.infringed(routes.paths)["path"].unique().sort()]
            parts.append(met.filter("timed").select(NO_CROSSINGS.columns))
        return pl.concat(parts)


class Planned(Demand):
    """Predicted routes for the flights in the roll-out, and the plans of the rest."""

    def __init__(self, plans: Plans, keep_plans: bool) -> None:
        self.airspace, self.details, self.flown = plans.airspace, plans.details, plans.flown
        self.basis = "plans" if keep_plans else "predicted"
        self._predicted = self.details.filter(pl.col("predicted") & (not keep_plans))["flight_id"]
        if self.flown is None:
            self.stays = counts.weighted(NO_STAYS)
        else:
            both, is_predicted = self.flown.stays(), pl.col("flight_id").is_in(self._predicted.implode())
            self.stays = pl.concat([both[False].filter(is_predicted), both[True].filter(~is_predicted)])

    def routes(self, ids: list[str]) -> Trajectories:
        if self.flown is None:
            raise InputError("there are no plans")
        names = pl.Series(ids)
        is_predicted = names.is_in(self._predicted.implode())
        parts = ((names.filter(is_predicted), False), (names.filter(~is_predicted), True))
        return Trajectories.joined(
            [self.flown.routes(part.to_list(), kept, alternatives=True) for part, kept in parts if len(part)]
        )

    def airborne(self, start_s: Array, end_s: Array) -> list[str]:
        return self.flown.airborne(start_s, end_s) if self.flown else []


class Forecast(Demand):
    def __init__(self, airspace: Airspace, forecasts: pl.DataFrame, details: pl.DataFrame) -> None:
        self.airspace, self.basis, self.details = airspace, "forecasts", with_all(details, FLIGHT_COLUMNS)
        self._routes, self.stays = None, counts.weighted(NO_STAYS)
        if forecasts.height:
            routes = from_forecasts(forecasts)
            about = routes.about.with_columns(source=pl.lit("forecast"), note=pl.lit(None, pl.String))
            self._routes = Trajectories(routes.paths, about)
            self.stays = self.stays_of(self._routes)

    def routes(self, ids: list[str]) -> Trajectories:
        if self._routes is None:
            raise InputError("there are no forecasts")
        return _of(self._routes, ids)

    def airborne(self, start_s: Array, end_s: Array) -> list[str]:
        if self._routes is None:
            return []
        ids = self._routes.about["flight_id"].to_list()
        return list(dict.fromkeys(during(ids, spans_of(self._routes), start_s, end_s)))


class Detoured(Demand):
    """Another demand, in which the flights ``ids`` go round the reserved areas."""

    def __init__(self, base: Demand, ids: list[str], reserved: Reservations) -> None:
        self.airspace, self.basis, self.details, self._base = base.airspace, base.basis, base.details, base
        self._ids, self._routes = set(ids), detours.detoured(base.routes(ids), reserved)
        others = base.stays.filter(~pl.col("flight_id").is_in(ids))
        self.stays = pl.concat([others, self.stays_of(self._routes)])

    def routes(self, ids: list[str]) -> Trajectories:
        others = [name for name in ids if name not in self._ids]
        return Trajectories.joined([_of(self._routes, ids), *([self._base.routes(others)] if others else [])])

    def airborne(self, start_s: Array, end_s: Array) -> list[str]:
        return self._base.airborne(start_s, end_s)


def best(routes: Trajectories, ids: list[str]) -> Trajectories:
    """The best guess of each of these flights, in their order."""
    return routes.take(np.flatnonzero(routes.about["alternative"] == 0)).in_order_of(pl.Series(ids))


def _of(routes: Trajectories, ids: list[str]) -> Trajectories:
    return routes.take(np.flatnonzero(routes.about["flight_id"].is_in(ids)))
