"""Keeping the load current as plans and reservations change."""

from dataclasses import replace

import numpy as np
import polars as pl

from foretrack.airspace.paths import Paths
from foretrack.airspace.reservations import Reservations
from foretrack.airspace.volumes import Airspace, AirspaceSource
from foretrack.errors import InputError
from foretrack.flow import counts
from foretrack.flow.stays import check_clocks, stays_of
from foretrack.readers import Source
from foretrack.routes.flights import FLIGHT_COLUMNS, Flights, named, with_all
from foretrack.routes.plans import read_traffic
from foretrack.routes.predictor import RoutePredictor
from foretrack.routes.trajectories import Trajectories
from foretrack.units import Duration, seconds

# A detour or a late flight can meet a reservation that its plan just misses.
MARGIN_S = 1800


class WhatIf:
    """Predicted trajectories beside the plans' own. Set ``keep_plans`` to return to the plans at once.

    Each change recomputes only the flights that it touches, and returns their new sector sequences.
    """

    def __init__(
        self,
        plans: Source,
        sectors: Airspace | AirspaceSource,
        flights: Source = None,
        *,
        predictor: RoutePredictor | None = None,
        every: Duration = "15m",
    ) -> None:
        self.airspace, self.keep_plans = Airspace.of(sectors), False
        self.recomputed: list[str] = []
        """The flights that the last change touched."""
        self._predictor, self._step_s = predictor or RoutePredictor(), seconds(every)
        self._setting = self._predictor.setting
        first = self._predictor.read(plans, flights)
        check_clocks(first.table["flight_id"], first.has_clock)
        # Each flight's latest version: the flights that it came with, and its row there.
        self._versions = {name: (first, row) for row, name in enumerate(first.table["flight_id"])}
        # Stays by ``keep_plans``: those that are settled, and those of the changes since.
        self._settled = {kept: self._fly(first, kept) for kept in (False, True)}
        self._changes: list[tuple[list[str], dict[bool, pl.DataFrame]]] = []

    def counts(self) -> pl.DataFrame:
        _, stays = self._before_and_after()
        periods = counts.Periods.covering(stays, self._step_s, len(self.airspace.names))
        return counts.count(stays, self.airspace.names, periods)

    def differences(self) -> pl.DataFrame:
        """The counts that the last change moved, with ``entries_before`` and ``occupancy_before``."""
        before, after = self._before_and_after()
        touched = pl.concat(
            each.filter(pl.col("flight_id").is_in(self.recomputed)) for each in (before, after)
        )
        periods = counts.Periods.covering(touched, self._step_s)
        return counts.differences(before, after, touched, self.airspace.names, periods)

    def trajectories(self, ids: list[str]) -> pl.DataFrame:
        """These flights in 4D, as ``planned`` and as ``predicted``."""
        flights = self._flights(ids)
        return pl.concat(
            replace(self._setting, keep_plans=kept, alternatives=False)
            .predict_all(flights)
            .table()
            .with_columns(trajectory=pl.lit(name))
            for name, kept in (("planned", True), ("predicted", False))
        )

    def change_plans(self, plans: Source = None, flights: Source = None) -> pl.DataFrame:
        """Refile or add ``plans``, or change what ``flights`` gives, such as a ``departure_at``. The rest stays."""
        read = read_traffic(plans, flights, self._predictor.navigation, expects_plans=plans is not None)
        points, given = read.points(), read.details()
        refiled = points["flight_id"].unique(maintain_order=True).to_list()
        ids = list(dict.fromkeys([*refiled, *given["flight_id"]]))
        if not ids:
            raise InputError("the change names no flight")
        known = [name for name in ids if name in self._versions]
        before = self._flights(known).table if known else with_all(pl.DataFrame(), FLIGHT_COLUMNS)
        # A new clock replaces the old one, whichever end that was at.
        retimed = given.filter(pl.coalesce("departure_at", "arrival_at").is_not_null())["flight_id"].implode()
        before = before.with_columns(
            pl.when(~pl.col("flight_id").is_in(retimed)).then(pl.col("departure_at", "arrival_at"))
        )
        details = (
            pl.concat([given, before])
            .group_by("flight_id", maintain_order=True)
            .agg(pl.all().first(ignore_nulls=True))
        )
        parts = []
        fresh = [name for name in ids if name in refiled or name not in self._versions]
        if fresh:
            parts.append(
                Flights.of(
                    points,
                    details,
                    pl.Series([name for name in fresh if name not in refiled], dtype=pl.String),
                )
            )
        if same := [name for name in ids if name not in fresh]:
            parts.append(self._flights(same).described(details))
        changed = Flights.joined(parts)
        check_clocks(changed.table["flight_id"], changed.has_clock)
        sequences = self._replace(changed.table["flight_id"].to_list(), changed)
        self._versions |= {name: (changed, row) for row, name in enumerate(changed.table["flight_id"])}
        return sequences

    def cancel(self, ids: list[str]) -> pl.DataFrame:
        self._flights(ids)
        sequences = self._replace(ids, None)
        for name in set(ids):
            del self._versions[name]
        return sequences

    def change_reservations(
        self, reservations: Source, areas: Airspace | AirspaceSource | None = None
    ) -> pl.DataFrame:
        """Replace the table of reservations. It touches the flights in the air during a row that differs."""
        old = self._setting.reservations
        if areas is None and old is None:
            raise InputError("reservations need their areas")
        new = Reservations(reservations, old.areas if old and areas is None else areas or [])
        start, end = new.changes_from(old)
        self._setting = replace(self._setting, reservations=new)
        flights = self._flights(list(self._versions))
        planned: Paths = self._setting.model.profiles.fly(flights)
        leaves, lands = (planned.values["seconds"][rows, None] for rows in (planned.first, planned.last))
        touched = flights.take(
            np.flatnonzero(((leaves - MARGIN_S < end) & (lands + MARGIN_S > start)).any(axis=1))
        )
        return self._replace(touched.table["flight_id"].to_list(), touched if len(touched) else None)

    def _flights(self, ids: list[str]) -> Flights:
        if unknown := [name for name in ids if name not in self._versions]:
            raise InputError(f"no such flight: {named(unknown)}")
        groups: dict[int, tuple[Flights, list[int]]] = {}
        for flights, row in map(self._versions.__getitem__, ids):
            groups.setdefault(id(flights), (flights, []))[1].append(row)
        return Flights.joined([flights.take(np.array(rows)) for flights, rows in groups.values()])

    def _fly(self, flights: Flights, keep_plans: bool) -> pl.DataFrame:
        def cross(batch: Trajectories) -> pl.DataFrame:
            return stays_of(self.airspace, batch)

        parts = replace(self._setting, keep_plans=keep_plans).in_batches(flights, cross)
        return counts.weighted(pl.concat(parts, rechunk=True), flights.table)

    def _replace(self, ids: list[str], flights: Flights | None) -> pl.DataFrame:
        new = {
            kept: self._fly(flights, kept) if flights else stays.clear()
            for kept, stays in self._settled.items()
        }
        self._changes.append((ids, new))
        self.recomputed = ids
        return self.airspace.named(new[self.keep_plans].filter(alternative=0))

    def _before_and_after(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """All stays before and after the last change. Changes wait until here, as this copies every stay."""

        def changed(kept: bool, changes: list[tuple[list[str], dict[bool, pl.DataFrame]]]) -> pl.DataFrame:
            parts, replaced = [], list[str]()
            for ids, stays in reversed([([], self._settled), *changes]):
                parts.append(
                    stays[kept].filter(~pl.col("flight_id").is_in(replaced)) if replaced else stays[kept]
                )
                replaced += ids
            return pl.concat(parts[::-1])

        self._settled = {kept: changed(kept, self._changes[:-1]) for kept in self._settled}
        del self._changes[:-1]
        return self._settled[self.keep_plans], changed(self.keep_plans, self._changes)
