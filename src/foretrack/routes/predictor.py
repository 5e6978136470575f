"""Predicting routes from Python."""

import logging
from dataclasses import replace
from pathlib import Path

import polars as pl

from foretrack.airspace.reservations import Reservations
from foretrack.airspace.volumes import Airspace, AirspaceSource
from foretrack.errors import InputError
from foretrack.readers import ReadOptions, Source
from foretrack.routes.flights import Flights, named
from foretrack.routes.model import GENERAL, RouteModel
from foretrack.routes.plans import read_history, read_traffic
from foretrack.routes.plans.navigation import Navigation
from foretrack.routes.prediction import FAILED, HISTORY_AGE_S, Setting
from foretrack.units import Duration, seconds

log = logging.getLogger(__name__)


class RoutePredictor:
    """Predicts the routes that will be flown, from plans or, before filing, from a schedule and history.

    ``history`` is recent tracks, with their details in ``history_flights``. A flight knows only of those that
    ended ``history_age`` before its take-off. ``fixes`` places the named points of FPL and ADEXP messages.
    """

    def __init__(
        self,
        model: str | Path = GENERAL,
        *,
        history: Source = None,
        history_flights: Source = None,
        history_age: Duration = HISTORY_AGE_S,
        reservations: Source = None,
        areas: Airspace | AirspaceSource | None = None,
        fixes: Source = None,
        options: ReadOptions | None = None,
    ) -> None:
        loaded, age_s = RouteModel.load(model), seconds(history_age)
        reserved = read_reservations(reservations, areas, options)
        if reserved and not loaded.knows_reservations:
            log.warning(
                "%s has not learned from reservations; they only veto routes through them", loaded.file.name
            )
        self.navigation, self._options = Navigation(fixes), options
        self.setting = Setting(loaded, read_history(history, history_flights, options), reserved, age_s)

    def read(self, plans: Source, flights: Source = None) -> Flights:
        """Read plans once, to pass them to ``predict`` several times."""
        return read_traffic(plans, flights, self.navigation, self._options, expects_plans=True).flights()

    def predict(
        self, plans: Source, flights: Source = None, *, alternatives: bool = False, keep_plans: bool = False
    ) -> pl.DataFrame:
        """Each flight's route in 4D. ``source`` says where it came from, and ``note`` why, if it is the plan.

        With ``alternatives``, the best guess is ``alternative`` 0, and each route has a ``probability``.
        ``keep_plans`` gives the plans' own trajectories.
        """
        setting = replace(self.setting, alternatives=alternatives, keep_plans=keep_plans)
        routes = setting.predict_all(plans if isinstance(plans, Flights) else self.read(plans, flights))
        tell(routes.about, setting)
        return routes.table() if alternatives else routes.table().drop("alternative", "probability")


def read_reservations(
    table: Source, areas: Airspace | AirspaceSource | None, options: ReadOptions | None
) -> Reservations | None:
    if (table is None) != (areas is None):
        raise InputError("give --reservations and --areas together: the times, and the areas that they name")
    return None if areas is None else Reservations(table, areas, options)


def tell(about: pl.DataFrame, setting: Setting) -> None:
    """Say where the routes came from, and which predictions were refused."""
    if setting.keep_plans:
        return
    best = about.filter(pl.col("alternative") == 0)
    reason = (
        pl.col("note").str.replace(r"^cannot place [^;]*(; )?", "").str.replace(r":.*", "").replace("", None)
    )
    groups = best.group_by("source", reason).len().sort("len", "source", "note", descending=True)
    parts = [
        f"{count:,} from the {source}" + (f" ({note})" if note else "")
        for source, note, count in groups.iter_rows()
    ]
    log.info("routes: %s", ", ".join(parts))
    if len(failed := best.filter(pl.col("note").str.contains(FAILED, literal=True))["flight_id"]):
        log.warning("%s, so the plan stands, for %s", FAILED, named(failed))
    if setting.model.region is None and (best["source"] == "plan").any():
        log.warning(
            "%s keeps filed plans as they are; 'foretrack train route' learns how your airspace changes them",
            setting.model.file.name,
        )
    if setting.history is None and (best["source"] == "great circle").any():
        log.warning("flights without a plan follow the great circle; give recent tracks with --history")
