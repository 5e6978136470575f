"""Plans and reservations at one moment. A change gives a new value, so any thread may read an old one."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from foretrack.airspace.columns import Columns
from foretrack.airspace.formats import LOWER_KEYS, UPPER_KEYS
from foretrack.airspace.reservations import AREA_KEYS, Reservations
from foretrack.airspace.volumes import Airspace
from foretrack.errors import InputError
from foretrack.flow.priority import YieldingSetting
from foretrack.flow.rollout import Rollout
from foretrack.flow.whatif import WhatIf
from foretrack.readers import ReadOptions, Source
from foretrack.routes.flights import FLIGHT_COLUMNS, Flights, named
from foretrack.routes.predictor import RoutePredictor
from foretrack.tracks.schema import TIME, to_times

NO_RESERVATIONS = pl.DataFrame(
    schema={"area": pl.String, "start": TIME, "end": TIME, "lower": pl.String, "upper": pl.String}
)


def reservation_rows(
    source: Source, areas: Airspace | None, options: ReadOptions | None = None
) -> pl.DataFrame:
    """A checked table of reservations in the columns of ``NO_RESERVATIONS``, with the areas' own spelling."""
    if areas is None:
        raise InputError("reservations need the areas that they name, from --areas")
    given = Columns.read(source, "the reservations", options)
    Reservations(source, areas, options)  # It refuses bad rows.
    start, end = (to_times(each * 1000) for each in given.period())
    lower, upper = (given.text(*keys, required=False) for keys in (LOWER_KEYS, UPPER_KEYS))
    names = pl.Series(_spelled(given.text(*AREA_KEYS).to_list(), areas), dtype=pl.String)
    return pl.DataFrame({"area": names, "start": start, "end": end, "lower": lower, "upper": upper})


def _spelled(names: Sequence[str], areas: Airspace | None) -> list[str]:
    known = {name.upper(): name for name in (areas.names if areas else [])}
    if unknown := [name for name in names if name.upper() not in known]:
        raise InputError(f"no area is called {named(unknown)}")
    return [known[name.upper()] for name in names]


@dataclass(frozen=True)
class Change:
    """``plans`` and ``flights`` are as for ``WhatIf.change_plans``.

    ``reservations`` replace all rows of the areas that they name, and the areas in ``free`` lose theirs.
    ``areas`` is GeoJSON of further areas.
    """

    plans: pl.DataFrame | None = None
    flights: pl.DataFrame | None = None
    cancel: Sequence[str] = ()
    reservations: pl.DataFrame | None = None
    free: Sequence[str] = ()
    areas: Mapping[str, Any] | None = None

    @cached_property
    def flight_ids(self) -> list[str]:
        """As the readers spell them."""
        tables = (
            Columns.read(table, "the change") for table in (self.plans, self.flights) if table is not None
        )
        ids = (name for table in tables for name in table.text("flight_id").unique(maintain_order=True))
        return list(dict.fromkeys([*ids, *self.cancel]))

    def area_names(self, areas: Airspace | None) -> list[str]:
        return _spelled(
            [*([] if self.reservations is None else self.reservations["area"]), *self.free], areas
        )


@dataclass(frozen=True, eq=False)
class Plans:
    """``flown`` is None while there is no flight. It is never changed once it is here."""

    airspace: Airspace
    predictor: RoutePredictor
    areas: Airspace | None = None
    reservations: pl.DataFrame = field(default_factory=NO_RESERVATIONS.clear)
    rollout: Rollout = field(default_factory=Rollout)
    flown: WhatIf | None = None

    @cached_property
    def details(self) -> pl.DataFrame:
        """The table of flights, and whether the roll-out has each ``predicted``."""
        table = self.flown.flights().table if self.flown else pl.DataFrame(schema=FLIGHT_COLUMNS)
        return table.with_columns(predicted=self.rollout.selects(table))

    def with_flights(self, flights: Flights | None, without: Sequence[str] = ()) -> "Plans":
        if self.flown is None:
            if not flights:
                return self
            flown = WhatIf(
                flights, self.airspace, predictor=reserving(self.predictor, self.reservations, self.areas)
            )
        else:
            flown = self.flown.fork()
            if flights:
                flown.put(flights)
            if gone := [name for name in without if name in flown]:
                flown.cancel(gone)
        return self._with(flown)

    def with_reservations(self, rows: pl.DataFrame, only: list[str] | None = None) -> "Plans":
        changed = replace(self, reservations=rows)
        if self.flown is None or self.areas is None:
            return changed
        flown = self.flown.fork()
        flown.change_reservations(rows, self.areas, only=only)
        return changed._with(flown)

    def areas_with(self, change: Change) -> Airspace | None:
        if change.areas is None:
            return self.areas
        added = Airspace(change.areas)
        replaced = {name.upper() for name in added.names}
        kept = (
            [each for each in self.areas.volumes if each.name.upper() not in replaced] if self.areas else []
        )
        return Airspace([*kept, *added.volumes])

    def changed(self, change: Change, crossing: list[str] | None = None) -> "Plans":
        """``crossing`` saves work. It has every flight with a route through the change's reservations."""
        plans = self
        if change.reservations is not None or change.free or change.areas is not None:
            areas = self.areas_with(change)
            new = [] if change.reservations is None else [reservation_rows(change.reservations, areas)]
            rows = pl.concat(
                [self.reservations.filter(~pl.col("area").is_in(change.area_names(areas))), *new]
            )
            # Where reservations only veto routes, further ones change no flight that stays clear of them.
            dropped = self.reservations.join(rows, on=rows.columns, how="anti", nulls_equal=True)
            only_adds = dropped.is_empty() and change.areas is None
            only_vetoes = only_adds and not self.predictor.setting.model.knows_reservations
            plans = replace(self, areas=areas).with_reservations(rows, crossing if only_vetoes else None)
        if change.plans is not None or change.flights is not None:
            if plans.flown is None:
                tables = [table for table in (change.plans, change.flights) if table is not None]
                plans = plans.with_flights(self.predictor.read(tables))
            else:
                flown = plans.flown.fork()
                flown.change_plans(change.plans, change.flights)
                plans = plans._with(flown)
        if unknown := [name for name in change.cancel if name not in (plans.flown or ())]:
            raise InputError(f"no such flight: {named(unknown)}")
        return plans.with_flights(None, change.cancel) if change.cancel else plans

    def _with(self, flown: WhatIf) -> "Plans":
        flown.settle()
        return replace(self, flown=flown or None)


def reserving(predictor: RoutePredictor, rows: pl.DataFrame, areas: Airspace | None) -> RoutePredictor:
    """The same model and history, with these reservations. It gives way to live cycles."""
    other = copy(predictor)
    reservations = Reservations(rows, areas) if areas else None
    other.setting = replace(YieldingSetting(**vars(predictor.setting)), reservations=reservations)
    return other
