"""Measuring predicted routes beside the baselines, with a plan and before filing."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from foretrack.airspace.paths import Paths
from foretrack.airspace.volumes import Airspace
from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.routes.flights import FLIGHT_COLUMNS, Flights, with_all
from foretrack.routes.history import chords, city_pairs
from foretrack.routes.model import RouteModel
from foretrack.routes.plans import Recorded
from foretrack.routes.prediction import Setting
from foretrack.routes.scoring import FEWEST_FIXES, Judge, summary
from foretrack.tracks.legs import source_ids

log = logging.getLogger(__name__)

CURRENT, BEFORE = "current plan", "before filing"
PLAN, PREVIOUS, MEDOID = "plan", "previous day's route", "city pair's medoid"
AGES_H = (3, 6, 18)
PREVIOUS_H, MEDOID_H = 18, 6
MEDOID_OF, MEDOID_POINTS = 40, 32


@dataclass(frozen=True)
class Method:
    setting: str
    name: str
    ids: pl.Series
    routes: Paths


class Bench:
    """Flights that were both planned and flown. Without any plans, the flown routes stand in for the baselines.

    ``scored`` marks the flights of the history that are scored; the others only serve as history.
    """

    def __init__(self, recorded: Recorded, scored: Array | None = None) -> None:
        history, filed, details = recorded.history, recorded.filed, recorded.details
        self.tracks, self.history, self.has_plans = recorded.tracks, history, filed is not None
        if filed is None:
            ids = source_ids(self.tracks["flight_id"].unique(maintain_order=True)).unique(maintain_order=True)
            rows = history.rows_of(ids)
            known = pl.concat([details, with_all(history.table[rows].with_columns(ids), FLIGHT_COLUMNS)])
            table = ids.to_frame().join(
                known.unique("flight_id", keep="first"), on="flight_id", maintain_order="left"
            )
            filed = Flights(
                table, history.paths.take(rows), np.ones(len(rows), bool), history.identity.take(rows)
            )
        rows = history.rows_of(filed.table["flight_id"])
        if not (rows >= 0).any():
            raise InputError("no plan has the flight_id of a flown track")
        self._all, self._all_rows = filed.take(np.flatnonzero(rows >= 0)), rows[rows >= 0]
        self._scored = (
            np.flatnonzero(scored[self._all_rows]) if scored is not None else np.arange(len(self._all))
        )
        self.filed = self._all.take(self._scored)
        self.takeoffs = dict(
            zip(self._all.table["flight_id"], history.takeoff_s[self._all_rows], strict=True)
        )

    def warn_if_trained_on(self, model: RouteModel) -> None:
        first, last = (np.datetime64(day, "s").astype(int) for day in model.file.manifest["training_dates"])
        takeoff = self.history.takeoff_s[self._all_rows]
        # The bundled model for everywhere has seen few of anyone's flights.
        if model.region and np.mean((takeoff >= first) & (takeoff < last + 86400)) > 0.2:
            log.warning(
                "these flights are from the dates that %s was trained on, which flatters it", model.file.name
            )

    @cached_property
    def _earlier(self) -> tuple[Array, Array]:
        """The scored flights that have one, and the latest flight of the same callsign and airports 18 h before."""
        who = self._all.identity
        table = pl.DataFrame(
            {
                "callsign": who.callsign,
                "pair": city_pairs(who)[1],
                "at": self.history.takeoff_s[self._all_rows],
            }
        )
        table = table.with_row_index("row")
        wanted = table[self._scored].filter(
            pl.Series((who.origin >= 0) & (who.destination >= 0))[self._scored]
        )
        found = (
            wanted.with_columns(pl.col("at") - 3600 * PREVIOUS_H)
            .sort("at")
            .join_asof(table.sort("at"), on="at", by=["callsign", "pair"], check_sortedness=False)
        )
        rows, earlier = (
            found.drop_nulls("row_right").sort("row").select("row", "row_right").to_numpy().astype(np.int64).T
        )
        return rows, earlier

    @cached_property
    def later(self) -> Flights:
        """The flights that are scored before filing, with their own plans."""
        return self._all.take(self._earlier[0])

    @cached_property
    def previous(self) -> Flights:
        """The same flights with the previous day's routes, without their times."""
        plans = self._all.plans.take(self._earlier[1])
        unknown = np.full(len(plans.position), np.nan)
        values = dict.fromkeys(("level", "speed", "altitude"), unknown) | plans.values | {"seconds": unknown}
        return replace(self.later, plans=Paths(plans.counts, plans.position, values))

    @cached_property
    def previous_tracks(self) -> Paths:
        """The previous day's flown flights, timed from their take-offs."""
        rows = self._all_rows[self._earlier[1]]
        paths = self.history.paths.take(rows)
        return paths.with_values(seconds=paths.values["seconds"] - self.history.takeoff_s[rows][paths.owner])

    @cached_property
    def unfiled(self) -> Flights:
        """The same flights with only their schedule."""
        who = self.later.identity
        unknown = dict.fromkeys(
            ("altitude", "seconds", "level", "speed"), np.full((len(self.later), 2), np.nan)
        )
        levels = pl.col("requested_level", "entry_level", "exit_level", "speed")
        great_circles = Paths.stacked(np.stack([who.start, who.end], axis=1), **unknown)
        return Flights(self.later.table.with_columns(levels * np.nan), great_circles, ~self.later.filed, who)

    def _medoids(self) -> Paths:
        """Of the city pair's latest plans, the one nearest to the others, wherever they go."""
        plans, pair = self._all.plans.densified(100), city_pairs(self._all.identity)[1]
        path = np.arange(len(plans))[:, None]
        shape = plans.position_at(plans.place(path, plans.length[:, None] * np.linspace(0, 1, MEDOID_POINTS)))
        takeoff, rows = self.history.takeoff_s[self._all_rows], self._earlier[0]
        chosen = np.zeros(len(rows), int)
        for each in np.unique(pair[rows]):
            members = np.flatnonzero(pair == each)
            members = members[np.argsort(takeoff[members])]
            points = shape[members].transpose(1, 0, 2)
            apart = sum(chords(at_one, at_one) for at_one in points)
            for row in np.flatnonzero(pair[rows] == each):
                end = np.searchsorted(takeoff[members], takeoff[rows[row]] - 3600 * MEDOID_H)
                latest = slice(max(end - MEDOID_OF, 0), end)
                chosen[row] = members[latest][np.asarray(apart)[latest, latest].sum(axis=1).argmin()]
        return self._all.plans.take(chosen)

    def setting(self, base: Setting, **changes: object) -> Setting:
        return replace(base, **{"history": None, "alternatives": False, "takeoffs": self.takeoffs} | changes)  # type: ignore[arg-type]

    def methods(
        self, base: Setting, beside: Sequence[RouteModel] = (), brief: bool = False
    ) -> Iterator[Method]:
        """The baseline of each setting comes first. ``brief`` leaves out the rows that only add detail."""

        def predicted(setting: str, name: str, flights: Flights, **changes: object) -> Method:
            routes = self.setting(base, **changes).predict_all(flights)
            return Method(setting, name, flights.table["flight_id"], routes.paths)

        name, models = base.model.file.name, (*beside, base.model)
        if self.has_plans and len(self.filed):
            yield Method(CURRENT, PLAN, self.filed.table["flight_id"], self.filed.plans)
            for model in models:
                yield predicted(CURRENT, model.file.name, self.filed, model=model)
            if not brief and base.model.region and base.model.architecture != "muac":
                yield predicted(CURRENT, f"{name}, history 3 h old", self.filed, history=self.history)
        if not len(self.later):
            return
        ids = self.later.table["flight_id"]
        yield Method(BEFORE, PREVIOUS, ids, self.previous.plans)
        if not brief:
            yield Method(BEFORE, MEDOID, ids, self._medoids())
        for model in models:
            if model.architecture == "muac":
                yield predicted(BEFORE, f"{model.file.name} on the {PREVIOUS}", self.previous, model=model)
                continue
            for hours in AGES_H[: 1 if brief or model is not base.model else None]:
                label, age = f"{model.file.name}, history {hours} h old", 3600 * hours
                yield predicted(
                    BEFORE, label, self.unfiled, model=model, history=self.history, history_age_s=age
                )

    def errors(self, methods: Sequence[Method], outlines: Mapping[str, Airspace]) -> pl.DataFrame:
        """A row for each method, centre and flight."""
        ids = self.filed.table["flight_id"]
        tracks = self.tracks.filter(source_ids(self.tracks["flight_id"]).is_in(ids.implode()))
        parts = []
        for centre, outline in outlines.items():
            judge = Judge(tracks, outline)
            planned_nm = outline.nm_over(self.filed.plans)
            for method in methods:
                own = planned_nm[method.ids.replace_strict(ids, np.arange(len(ids))).to_numpy()]
                labels = {"setting": method.setting, "centre": centre, "method": method.name}
                found = judge.errors(method.routes, method.ids, own)
                parts.append(
                    found.select(*(pl.lit(value).alias(key) for key, value in labels.items()), pl.all())
                )
        if not any(part.height for part in parts):
            raise InputError(
                f"nothing can be scored: that needs flights with {FEWEST_FIXES} fixes in the airspace, and "
                "either a plan or a flight of the same callsign and airports a day before"
            )
        return pl.concat(parts).sort("setting", descending=True, maintain_order=True)


def route_table(errors: pl.DataFrame) -> pl.DataFrame:
    """The 6 / 15 / 30 NM table. ``lower_by`` is how far, in percent, the mean is below the baseline's."""
    table = errors.group_by("setting", "centre", "method", maintain_order=True).agg(
        *summary(), exact=pl.col("mean_nm").mean()
    )
    gain = 1 - pl.col("exact") / pl.col("exact").first().over("setting", "centre")
    return table.with_columns(lower_by=(100 * gain).fill_nan(0).round(1).replace(0, 0.0)).drop("exact")
