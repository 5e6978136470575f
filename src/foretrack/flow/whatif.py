"""Keeping the load current as plans and reservations change."""

from copy import copy
from dataclasses import replace

import numpy as np
import polars as pl

from foretrack.airspace.reservations import Reservations
from foretrack.airspace.volumes import Airspace, AirspaceSource
from foretrack.arrays import Array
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
# The flights that a change touched, and their new stays by ``keep_plans``.
_Change = tuple[list[str], dict[bool, pl.DataFrame]]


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
        first = plans if isinstance(plans, Flights) else self._predictor.read(plans, flights)
        check_clocks(first.table["flight_id"], first.has_clock)
        # Each flight's latest version: the flights that it came with, and its row there.
        self._versions = {name: (first, row) for row, name in enumerate(first.table["flight_id"])}
        # When each flight's plan begins and ends.
        self._spans: dict[str, list[float]] = {}
        # Stays by ``keep_plans``: those that are settled, and those of the changes since.
        self._settled = {kept: self._fly(first, kept) for kept in (False, True)}
        self._changes: list[_Change] = []

    def __contains__(self, flight_id: str) -> bool:
        return flight_id in self._versions

    def __len__(self) -> int:
        return len(self._versions)

    def fork(self) -> "WhatIf":
        """A copy that changes on its own."""
        twin = copy(self)
        twin._versions, twin._spans, twin._changes = (
            copy(self._versions),
            copy(self._spans),
            copy(self._changes),
        )
        return twin

    def stays(self) -> dict[bool, pl.DataFrame]:
        """Every stay, by ``keep_plans``."""
        return {kept: self._stays(kept, self._changes) for kept in self._settled}

    def counts(self) -> pl.DataFrame:
        self.settle()
        stays = self._stays(self.keep_plans, self._changes)
        periods = counts.Periods.covering(stays, self._step_s, len(self.airspace.names))
        return counts.count(stays, self.airspace.names, periods)

    def differences(self) -> pl.DataFrame:
        """The counts that the last change moved, with ``entries_before`` and ``occupancy_before``."""
        self.settle()
        before, after = self._settled[self.keep_plans], self._stays(self.keep_plans, self._changes)
        touched = pl.concat(
            each.filter(pl.col("flight_id").is_in(self.recomputed)) for each in (before, after)
        )
        periods = counts.Periods.covering(touched, self._step_s)
        return counts.differences(before, after, touched, self.airspace.names, periods)

    def trajectories(self, ids: list[str]) -> pl.DataFrame:
        """These flights in 4D, as ``planned`` and as ``predicted``."""
        return pl.concat(
            self.routes(ids, kept).table().with_columns(trajectory=pl.lit(name))
            for name, kept in (("planned", True), ("predicted", False))
        )

    def routes(self, ids: list[str], keep_plans: bool, alternatives: bool = False) -> Trajectories:
        setting = replace(self._setting, keep_plans=keep_plans, alternatives=alternatives)
        return setting.predict_all(self.flights(ids))

    def flights(self, ids: list[str] | None = None) -> Flights:
        """The latest version of these flights, or of all."""
        ids = list(self._versions) if ids is None else ids
        if unknown := [name for name in ids if name not in self._versions]:
            raise InputError(f"no such flight: {named(unknown)}")
        groups: dict[int, tuple[Flights, list[int]]] = {}
        for flights, row in map(self._versions.__getitem__, ids):
            groups.setdefault(id(flights), (flights, []))[1].append(row)
        return Flights.joined([flights.take(np.array(rows)) for flights, rows in groups.values()])

    def airborne(self, start_s: Array, end_s: Array) -> list[str]:
        """The flights that may be in the air during any of these times."""
        return during(list(self._spans), np.array(list(self._spans.values())), start_s, end_s)

    def change_plans(self, plans: Source = None, flights: Source = None) -> pl.DataFrame:
        """Refile or add ``plans``, or change what ``flights`` gives, such as a ``departure_at``. The rest stays."""
        read = read_traffic(plans, flights, self._predictor.navigation, expects_plans=plans is not None)
        points, given = read.points(), read.details()
        refiled = points["flight_id"].unique(maintain_order=True).to_list()
        ids = list(dict.fromkeys([*refiled, *given["flight_id"]]))
        if not ids:
            raise InputError("the change names no flight")
        known = [name for name in ids if name in self._versions]
        before = self.flights(known).table if known else with_all(pl.DataFrame(), FLIGHT_COLUMNS)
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
        placeless = details.filter(pl.col("origin").is_null(), ~pl.col("flight_id").is_in([*known, *refiled]))
        if placeless.height:
            raise InputError(
                f"no such flight: {named(placeless['flight_id'])}; a new one needs a plan or airports"
            )
        if fresh:
            parts.append(
                Flights.of(
                    points,
                    details,
                    pl.Series([name for name in fresh if name not in refiled], dtype=pl.String),
                )
            )
        if same := [name for name in ids if name not in fresh]:
            parts.append(self.flights(same).described(details))
        return self.put(Flights.joined(parts))

    def put(self, flights: Flights) -> pl.DataFrame:
        """Add these flights, each in place of its earlier version."""
        check_clocks(flights.table["flight_id"], flights.has_clock)
        sequences = self._replace(flights.table["flight_id"].to_list(), flights)
        self._versions |= {name: (flights, row) for row, name in enumerate(flights.table["flight_id"])}
        return sequences

    def cancel(self, ids: list[str]) -> pl.DataFrame:
        self.flights(ids)
        sequences = self._replace(ids, None)
        for name in set(ids):
            del self._versions[name], self._spans[name]
        return sequences

    def change_reservations(
        self,
        reservations: Source,
        areas: Airspace | AirspaceSource | None = None,
        *,
        only: list[str] | None = None,
    ) -> pl.DataFrame:
        """Replace the table of reservations. It touches the flights in the air during a row that differs.

        ``only`` names the flights to touch, where the caller knows that no other can change.
        """
        old = self._setting.reservations
        if areas is None and old is None:
            raise InputError("reservations need their areas")
        new = Reservations(reservations, old.areas if old and areas is None else areas or [])
        self._setting = replace(self._setting, reservations=new)
        touched = self.airborne(*new.changes_from(old)) if only is None else only
        return self._replace(touched, self.flights(touched) if touched else None)

    def _fly(self, flights: Flights, keep_plans: bool) -> pl.DataFrame:
        def cross(batch: Trajectories) -> pl.DataFrame:
            if keep_plans:
                self._spans.update(zip(batch.about["flight_id"], spans_of(batch).tolist(), strict=True))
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

    def _stays(self, kept: bool, changes: list[_Change]) -> pl.DataFrame:
        parts, replaced = [], list[str]()
        for ids, stays in reversed([([], self._settled), *changes]):
            parts.append(
                stays[kept].filter(~pl.col("flight_id").is_in(replaced)) if replaced else stays[kept]
            )
            replaced += ids
        return pl.concat(parts[::-1])

    def settle(self) -> None:
        """Fold in all changes but the last. They wait until here, as this copies every stay."""
        self._settled = {kept: self._stays(kept, self._changes[:-1]) for kept in self._settled}
        del self._changes[:-1]


def spans_of(trajectories: Trajectories) -> Array:
    """The first and last second of each trajectory."""
    paths = trajectories.paths
    spans: Array = paths.values["seconds"][np.stack([paths.first, paths.last], axis=1)]
    return spans


def during(ids: list[str], spans: Array, start_s: Array, end_s: Array) -> list[str]:
    """The flights whose spans come near any of these times."""
    order = np.argsort(start_s)
    leaves, lands = spans.reshape(-1, 2).T
    latest_end = np.append(-np.inf, np.maximum.accumulate(end_s[order]))
    is_near = latest_end[np.searchsorted(start_s[order], lands + MARGIN_S)] > leaves - MARGIN_S
    return [ids[row] for row in np.flatnonzero(is_near)]
