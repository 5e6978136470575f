"""Routes, load and what-ifs on the server's current plans."""

from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Annotated

import polars as pl
from fastapi import APIRouter, Depends, HTTPException, Query, Response

from foretrack.errors import InputError
from foretrack.flow.counts import Periods
from foretrack.flow.demand import Basis, Demand
from foretrack.flow.outlook import MOST_FLIGHTS_LISTED, Effect, flights_in, outlook, side_by_side
from foretrack.flow.plans import Plans
from foretrack.flow.rollout import Rollout
from foretrack.live.flow import FORECAST_S, Flow, Snapshot
from foretrack.server.flow import answers, questions
from foretrack.server.flow.bodies import PlansRoute
from foretrack.server.flow.shared import Flowing, answer, comparison, in_turn, tried
from foretrack.server.maps import drawn
from foretrack.server.posted import collected
from foretrack.server.service import Chosen, Source
from foretrack.server.tables import Table, table_answer
from foretrack.server.wire import Sectors
from foretrack.units import instant, seconds

# The span and the period.
PLAN_WINDOW, FORECAST_WINDOW = ("6h", "15m"), ("30m", "2m")
MOST_HELD_BACK_LISTED = 1000
MOST_TRIES_KEPT = 4
LARGEST_TRY_KEPT = 100_000

router = APIRouter(prefix="/api/flow", tags=["flow"], route_class=PlansRoute)
_READING, _WRITING = [in_turn("reading", 2)], [in_turn("writing", 1)]


def _now_s(source: Source) -> float | None:
    picture = source.watch.snapshot.picture
    return None if picture is None else picture.now_ms / 1000


def _status(flow: Flow, source: Source) -> answers.FlowStatus:
    is_loading, now, model = flow.is_loading, flow.snapshot, flow.predictor.setting.model
    first, last = now.predicted.stays.select(pl.min("entry_s"), pl.max("exit_s")).row(0)
    now_at, first_at, last_at = (
        None if each is None else instant(each) for each in (_now_s(source), first, last)
    )
    return answers.FlowStatus(
        revision=now.revision,
        loading=is_loading,
        now=now_at,
        sectors=len(now.plans.airspace.names),
        illustrative=list(flow.sources.illustrative),
        flights=now.plans.details.height,
        predicted_flights=int(now.plans.details["predicted"].sum()),
        first_at=first_at,
        last_at=last_at,
        model=model.file.name,
        predicts_from_plans=model.region is not None,
        knows_reservations=model.knows_reservations,
        rollout=questions.RolloutFilter(**asdict(now.plans.rollout)),
        reservations=[
            questions.Reservation.model_construct(**row) for row in now.plans.reservations.to_dicts()
        ],
        files=[
            answers.WatchedFile.model_validate(each, from_attributes=True)
            for each in flow.files
            if each.is_file
        ],
        posted_flights=len(now.posted_flights),
        posted_areas=sorted(now.posted_areas),
        held_back=sorted(now.held_back)[:MOST_HELD_BACK_LISTED],
    )


def _need_sectors(flow: Flow) -> None:
    if flow.sources.sectors is None:
        raise HTTPException(409, "the server has no sectors; start it with --sectors")


@router.get("")
def flow_status(flow: Flowing, source: Chosen) -> answers.FlowStatus:
    """What the load is counted from, and the state of the watched files."""
    return _status(flow, source)


@router.get("/areas")
def flow_areas(flow: Flowing) -> Sectors:
    """The areas that can be reserved."""
    volumes = [drawn(volume) for volume in flow.areas.volumes] if flow.areas else []
    return Sectors(illustrative="areas" in flow.sources.illustrative, volumes=volumes)


@router.post("/updates", dependencies=_WRITING)
def post_update(flow: Flowing, update: questions.Update, source: Chosen) -> answers.Updated:
    """Change plans or reservations for everyone. What is named ignores the files until it is released."""
    _need_sectors(flow)
    with collected() as notices:
        flow.update(update.change())
    return answers.Updated(notices=notices, status=_status(flow, source))


@router.delete("/updates", dependencies=_WRITING)
def release_updates(
    flow: Flowing,
    source: Chosen,
    flight_id: Annotated[list[str] | None, Query()] = None,
    area: Annotated[list[str] | None, Query()] = None,
) -> answers.FlowStatus:
    """Return these flights and areas to what the files say. With neither, all return."""
    flow.release(flight_id, area)
    return _status(flow, source)


@router.put("/rollout", dependencies=_WRITING)
def put_rollout(flow: Flowing, rollout: questions.RolloutFilter, source: Chosen) -> answers.FlowStatus:
    """Limit predicted routes to part of the traffic, for everyone."""
    flow.roll_out(Rollout(**rollout.model_dump()))
    return _status(flow, source)


@dataclass(frozen=True)
class _Counted:
    snapshot: Snapshot
    demand: Demand
    now_s: float | None

    def periods(self, window: questions.Window) -> Periods:
        is_forecast = self.demand.basis == "forecasts"
        span, every = FORECAST_WINDOW if is_forecast else PLAN_WINDOW
        span_s, step_s = seconds(window.span or span), seconds(window.every or every)
        start_s = window.start.timestamp() if window.start else self.now_s
        first, last = self.demand.stays.select(pl.min("entry_s"), pl.max("exit_s")).row(0)
        is_timely = is_forecast or first is None or (start_s is not None and first - span_s < start_s < last)
        if not (window.start or is_timely):
            start_s = first
        if is_forecast and span_s > FORECAST_S:
            raise InputError(f"live forecasts reach {FORECAST_S // 60} minutes ahead")
        return Periods.starting(start_s or 0, span_s, step_s)


def _counted(flow: Flow, source: Source, basis: Basis | None) -> _Counted:
    _need_sectors(flow)
    if flow.is_loading and basis != "forecasts":
        raise HTTPException(503, "the plans are still being predicted", {"Retry-After": "2"})
    now, live = flow.snapshot, source.watch.snapshot
    if basis == "forecasts" or (basis is None and now.plans.flown is None):
        if live.picture is None:
            raise HTTPException(503, "the first cycle has not ended yet", {"Retry-After": "1"})
        demand, issued_ms = flow.forecast(live.picture, (source.id, live.run))
        return _Counted(now, demand, issued_ms / 1000)
    if now.plans.flown is None:
        raise HTTPException(409, "the server has no plans; start it with --plans, or post some")
    return _Counted(now, now.planned if basis == "plans" else now.predicted, _now_s(source))


@lru_cache(MOST_TRIES_KEPT)
def _kept(plans: Plans, demand: Demand, scenario: str) -> tuple[Effect, list[str]]:
    return tried(questions.Scenario.model_validate_json(scenario), plans, demand)


def _effect(found: _Counted, scenario: questions.Scenario) -> tuple[Effect, list[str]]:
    """A screen asks about one what-if many times. Merges and capacities move no flight."""
    text, plans = scenario.model_dump_json(exclude={"plans", "merge", "capacities"}), found.snapshot.plans
    if scenario.plans is not None or len(text) > LARGEST_TRY_KEPT:
        return tried(scenario, plans, found.demand)
    return _kept(plans, found.demand, text)


@router.get("/load", response_model=answers.CurrentLoad, dependencies=_READING)
def current_load(flow: Flowing, source: Chosen, window: Annotated[questions.Window, Depends()]) -> Response:
    """Counts and hotspots. `basis` says what they are counted from."""
    found = _counted(flow, source, window.basis)
    load = outlook(found.demand, found.periods(window), found.snapshot.capacities)
    return answer(basis=found.demand.basis, revision=found.snapshot.revision, **vars(load))


@router.get("/routes", response_model=Table[answers.RoutePoint], dependencies=_READING)
def current_routes(
    flow: Flowing,
    source: Chosen,
    flight_id: Annotated[list[str], Query(max_length=MOST_FLIGHTS_LISTED)],
    keep_plans: bool = False,
    alternatives: bool = False,
) -> Response:
    """These flights' routes in 4D, as `foretrack route` writes them."""
    ids = list(dict.fromkeys(flight_id))
    demand = _counted(flow, source, "plans" if keep_plans else "predicted").demand
    rows = demand.routes(ids).in_order_of(pl.Series(ids)).table()
    best = rows.filter(alternative=0).drop("alternative", "probability")
    return table_answer(rows if alternatives else best, [], "json")


@router.get("/flights", response_model=answers.RoutedFlights, dependencies=_READING)
def flights_in_sectors(
    flow: Flowing,
    source: Chosen,
    sector: Annotated[list[str], Query()],
    start: questions.Time,
    end: questions.Time,
    basis: Basis | None = None,
) -> Response:
    """The flights in these sectors during that time, with their planned and predicted routes."""
    found = _counted(flow, source, basis)
    unchanged = Effect(found.demand, found.demand, [], [], [])
    inside = flights_in(found.demand, sector, start.timestamp(), end.timestamp())
    return _flights(unchanged, found.snapshot.plans, inside)


@router.post("/what-if", response_model=answers.Comparison, dependencies=_READING)
def what_if(flow: Flowing, source: Chosen, asked: questions.WhatIfRequest) -> Response:
    """The load before and after a change. Nothing changes on the server."""
    found = _counted(flow, source, asked.basis)
    periods = found.periods(asked)
    return comparison(*_effect(found, asked.change), asked.change, periods, found.snapshot.capacities)


@router.post("/what-if/flights", response_model=answers.RoutedFlights, dependencies=_READING)
def what_if_flights(flow: Flowing, source: Chosen, asked: questions.WhatIfFlightsRequest) -> Response:
    """Flights and their routes after a change. Nothing changes on the server."""
    found, focus = _counted(flow, source, asked.basis), asked.focus
    done, _ = _effect(found, asked.change)
    if focus:
        listed = flights_in(done.after, focus.sectors, focus.start.timestamp(), focus.end.timestamp())
    else:
        ids = [*done.crossing, *done.still_crossing, *done.moved]
        listed = pl.DataFrame({"flight_id": list(dict.fromkeys(ids))}, {"flight_id": pl.String})
    return _flights(done, found.snapshot.plans, listed)


def _flights(effect: Effect, plans: Plans, listed: pl.DataFrame) -> Response:
    shown = listed.head(MOST_FLIGHTS_LISTED)
    routed = side_by_side(effect, plans, shown["flight_id"].to_list())
    return answer(total=listed.height, flights=shown.join(routed, on="flight_id", maintain_order="left"))
