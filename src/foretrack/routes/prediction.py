"""Predicting a batch of flights, and falling back to the plan where a prediction is not to be trusted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.airspace.paths import Paths, distance_nm
from foretrack.airspace.region import Region
from foretrack.airspace.reservations import Reservations
from foretrack.arrays import Array, latest, run_starts
from foretrack.learning.runtime import in_parallel
from foretrack.progress import task
from foretrack.routes import analogues, stations
from foretrack.routes.flights import Flights
from foretrack.routes.history import History, city_pairs, unseen_s
from foretrack.routes.model import RouteModel, with_tokens
from foretrack.routes.trajectories import Trajectories, spliced
from foretrack.routes.winds import Winds

Result = TypeVar("Result")

HISTORY_AGE_S = 3 * 3600
BATCH = 256
FORTNIGHT_S = 14 * 86400
LEAST_PROBABILITY = 0.04
SAME_ROUTE_NM = 2
LONGEST_RATIO, LONGEST_EXTRA_NM = 1.4, 60
FARTHEST_MOVE_NM = 150
FAILED = "the prediction failed a check"


@dataclass(frozen=True)
class _Guesses:
    """Routes that are not yet checked, with the row of the flight of each. A flight's best comes first."""

    paths: Paths
    flight: Array
    probability: Array
    source: Array
    is_wild: Array


@dataclass(frozen=True)
class Setting:
    """What is known beside the plans.

    A flight may know of the flights in ``history`` that ended ``history_age_s`` before its take-off. That is
    the planned one, unless ``takeoffs`` has its id.
    """

    model: RouteModel
    history: History | None = None
    reservations: Reservations | None = None
    history_age_s: float = HISTORY_AGE_S
    keep_plans: bool = False
    alternatives: bool = True
    takeoffs: dict[str, float] | None = None

    @task("Predicting routes")
    def in_batches(self, flights: Flights, use: Callable[[Trajectories], Result]) -> list[Result]:
        """Predict all flights, and hand each batch on at once, so that memory stays flat."""
        if len(flights) <= BATCH:
            return [use(self.predict(flights))]
        # Flights of one city pair share their candidates, and those of a fortnight their maps of the wind.
        order = np.lexsort((city_pairs(flights.identity)[1], flights.clock_s // FORTNIGHT_S, flights.filed))
        batches = np.array_split(order, -(-len(flights) // BATCH))
        return in_parallel(lambda rows: use(self.predict(flights.take(rows))), batches)

    def predict_all(self, flights: Flights) -> Trajectories:
        parts = self.in_batches(flights, lambda batch: batch)
        return Trajectories.joined(parts).in_order_of(flights.table["flight_id"])

    def predict(self, flights: Flights) -> Trajectories:
        planned = self.model.profiles.fly(flights)
        note = np.full(len(flights), None, object)
        parts = []
        if not self.keep_plans:
            for rows, predict in ((flights.filed, self._from_plans), (~flights.filed, self._from_history)):
                if len(rows := np.flatnonzero(rows)):
                    predicted, note[rows] = predict(flights.take(rows), planned.take(rows))
                    parts += predicted
        kept = np.flatnonzero(note.astype(bool) | self.keep_plans)
        source, notes = np.where(flights.filed[kept], "plan", "great circle"), pl.Series(note[kept].tolist())
        found = Trajectories.joined(
            [*parts, Trajectories.of(planned.take(kept), flights, kept, source=source, note=notes)]
        )
        if not flights.table["remark"].count():
            return found
        remark = pl.col("flight_id").replace_strict(flights.table["flight_id"], flights.table["remark"])
        both = pl.concat_str(remark, "note", separator="; ", ignore_nulls=True).replace("", None)
        return replace(found, about=found.about.with_columns(note=both))

    def _known_until(self, flights: Flights, planned: Paths, history: History) -> tuple[Array, Array]:
        """When each flight plans to take off, and the last moment of history that it may know."""
        lead_in = distance_nm(flights.identity.start, planned.position[planned.first])
        leaves = np.where(
            flights.has_clock, planned.values["seconds"][planned.first] - unseen_s(lead_in), np.nan
        )
        takeoff = leaves
        if self.takeoffs is not None:
            takeoff = np.array([self.takeoffs[each] for each in flights.table["flight_id"]])
        return leaves, np.where(np.isnan(takeoff), history.ended_s.max() + 1, takeoff - self.history_age_s)

    def _from_history(self, flights: Flights, planned: Paths) -> tuple[list[Trajectories], Array]:
        note = np.full(len(flights), "no earlier flight is like it", object)
        if self.history is None:
            return [], np.full(len(flights), "no plan and no history", object)
        leaves, known = self._known_until(flights, planned, self.history)
        candidates = self.history.candidates(flights.identity, flights.table["flight_id"], known)
        rows = np.flatnonzero((candidates >= 0).any(axis=1))
        if not len(rows):
            return [], note
        who, lead = flights.identity.take(rows), np.full(len(rows), self.history_age_s)
        winds = Winds.of(self.history, self.model.profiles)
        found = analogues.gather(self.history, winds, who, candidates[rows], known[rows], lead, leaves[rows])
        outputs = self.model.weigher(found.inputs(np.arange(len(rows)), np.arange(analogues.STATIONS)))
        paths, probability = analogues.blend(found, outputs, who, flights.counts_back[rows])
        which, alternative, probability = self._chosen(probability)
        paths = paths.take(which * (len(paths) // len(rows)) + alternative)
        clock = np.nan_to_num(flights.clock_s[rows[which]])
        paths = paths.with_values(seconds=paths.values["seconds"] + clock[paths.owner])
        note[rows] = None
        guesses = _Guesses(
            paths, rows[which], probability, np.full(len(which), "history"), np.zeros(len(which), bool)
        )
        return [self._checked(guesses, flights, planned, note)], note

    def _from_plans(self, flights: Flights, planned: Paths) -> tuple[list[Trajectories], Array]:
        region = self.model.region
        if region is None:
            return [], np.full(len(flights), "the model has no region", object)
        note = np.full(len(flights), "outside the model's region", object)
        enters, leaves = region.spans(planned)
        rows = np.flatnonzero(leaves - enters >= stations.SHORTEST_SPAN_NM)
        if not len(rows):
            return [], note
        inside, plans = flights.take(rows), planned.take(rows)
        seen = self._stations(region, inside, plans, (enters[rows], leaves[rows]))
        outputs = self.model.graph(seen.inputs)
        note[rows] = None
        if self.model.architecture == "muac":
            along = np.linspace(enters[rows], leaves[rows], 4, axis=1)
            routes, chances = outputs["routes"], np.ones((len(rows), 1))
            plan_is_best = np.zeros(len(rows), bool)
        else:
            along = seen.along
            routes, chances, plan_is_best = _weighed(seen, outputs)
        which, alternative, probability = self._chosen(chances)
        is_plan = (alternative == 0) & plan_is_best[which]
        is_plan |= (alternative == chances.shape[1] - 1) & (alternative > 0)
        paths, is_wild = plans.take(which[is_plan]), np.zeros(len(which), bool)
        if not is_plan.all():
            own, points = which[~is_plan], routes[which[~is_plan], alternative[~is_plan]]
            on_plan = region.flat(plans.position_at(plans.place(own[:, None], along[own])))
            is_wild[~is_plan] = ~(geo.length(points - on_plan).max(axis=1) < FARTHEST_MOVE_NM)
            points = np.where(is_wild[~is_plan, None, None], on_plan, points)
            moved = spliced(region, plans.take(own), along[own], points, inside.counts_back[own])
            paths = Paths.joined([moved, paths]).take(np.argsort(np.argsort(is_plan, kind="stable")))
        guesses = _Guesses(paths, rows[which], probability, np.where(is_plan, "plan", "model"), is_wild)
        return [self._checked(guesses, flights, planned, note)], note

    def _stations(
        self, region: Region, flights: Flights, planned: Paths, span: tuple[Array, Array]
    ) -> stations.Stations:
        reservations = self.reservations if self.model.knows_reservations else None
        seen = stations.stations_of(region, flights, planned, span, reservations)
        recent = np.zeros((len(flights), stations.STATIONS, stations.RECENT_NUMBERS), np.float32)
        if self.history is not None and self.model.architecture != "muac":
            _, known = self._known_until(flights, planned, self.history)
            rows = self.history.candidates(
                flights.identity, flights.table["flight_id"], known, stations.RECENT
            )
            recent = stations.recent_numbers(region, seen, self.history, rows, known + self.history_age_s)
        return replace(seen, inputs=with_tokens(seen.inputs, self.model.vocabularies) | {"recent": recent})

    def _chosen(self, probability: Array) -> tuple[Array, Array, Array]:
        """The flight, column and probability of each route worth keeping. Column 0 is the best guess."""
        kept = (probability >= LEAST_PROBABILITY) & self.alternatives
        kept[:, 0] = True
        probability = probability.copy()
        probability[:, 0] += (probability * (probability < LEAST_PROBABILITY))[:, 1:].sum(axis=1)
        which, alternative = np.nonzero(kept)
        return which, alternative, probability[kept]

    def _faults(self, guesses: _Guesses, planned: Paths) -> Array:
        """Why each route cannot be used, or None."""
        paths, fault = guesses.paths, np.full(len(guesses.flight), None, object)
        is_finite = np.logical_and.reduceat(
            np.isfinite(paths.values["seconds"] + paths.values["altitude"]), paths.first
        )
        is_short = paths.length < LONGEST_RATIO * planned.length[guesses.flight] + LONGEST_EXTRA_NM
        fault[guesses.is_wild | ~is_finite | ~is_short] = "an implausible route"
        if self.reservations is not None:
            filed_through = set(self.reservations.infringed(planned).rows())
            for path, area in self.reservations.infringed(paths).rows():
                if (guesses.flight[path], area) not in filed_through:
                    fault[path] = f"a route through {area}, which is reserved"
        return fault

    def _checked(self, guesses: _Guesses, flights: Flights, planned: Paths, note: Array) -> Trajectories:
        """The routes without a fault. A flight whose best guess has one loses them all, and gets a ``note``."""
        flight, fault = guesses.flight, self._faults(guesses, planned)
        is_best = run_starts(flight)
        failed = is_best & fault.astype(bool)
        note[flight[failed]] = [f"{FAILED}: {each}" for each in fault[failed]]
        is_kept = ~fault.astype(bool) & ~note[flight].astype(bool)
        probability = (
            guesses.probability + is_best * np.bincount(flight, guesses.probability * ~is_kept)[flight]
        )
        order = np.lexsort((-probability, ~is_best, flight))
        order = order[is_kept[order]]
        rank = np.arange(len(order)) - latest(is_best[order])
        reason = pl.Series([None, "the plan is the better guess"])[
            1 * (is_best & (guesses.source == "plan"))[order]
        ]
        columns = {"alternative": rank, "probability": probability[order], "source": guesses.source[order]}
        return Trajectories.of(guesses.paths.take(order), flights, flight[order], note=reason, **columns)


def _weighed(seen: stations.Stations, outputs: dict[str, Array]) -> tuple[Array, Array, Array]:
    """The routes, the chances of each and then of the plan, and whether the plan is the best guess.

    A station is moved only as far as flights like this one were seen there in training.
    """
    familiar = np.pad(seen.inputs["station_tokens"][..., 0] > 0, ((0, 0), (2, 2)), "edge")
    trust = np.lib.stride_tricks.sliding_window_view(familiar, 5, axis=1).mean(axis=-1, dtype=np.float32)
    move = (outputs["routes"] - seen.xy[:, None]) * np.clip(2.5 * trust - 0.5, 0, 1)[:, None, :, None]
    chances = np.exp(outputs["chances"] - outputs["chances"].max(axis=1, keepdims=True)).astype(float)
    chances /= chances.sum(axis=1, keepdims=True)
    plan_is_best = (outputs["gain"] <= 0) | (trust.mean(axis=1) < 0.3)
    # Routes that are hardly apart from the best guess, the plan among them, count as that one.
    heading = seen.inputs["station"][:, None, :, 2:4]
    across = np.pad(move[..., 1] * heading[..., 0] - move[..., 0] * heading[..., 1], ((0, 0), (0, 1), (0, 0)))
    best = np.where(plan_is_best[:, None], 0, across[:, 0])
    same = np.abs(across - best[:, None]).max(axis=-1) < SAME_ROUTE_NM
    same[:, 0] = True
    merged = chances * ~same
    merged[:, 0] = (chances * same).sum(axis=1)
    return seen.xy[:, None] + move, merged, plan_is_best
