"""Routes, load and what-ifs on posted plans. Nothing is kept, and the results are the commands'.

The readers take a string for a path, so they are only ever handed frames and parsed GeoJSON.
"""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Annotated

import orjson
import polars as pl
from fastapi import APIRouter, Depends, HTTPException, Request, Response, params

from foretrack.airspace.volumes import Airspace
from foretrack.errors import InputError
from foretrack.flow import capacity
from foretrack.flow.counts import Periods
from foretrack.flow.demand import Demand, Planned
from foretrack.flow.load import SectorLoad
from foretrack.flow.outlook import Effect, check_size, effect_of, outlook, with_hourly_entries
from foretrack.flow.plans import NO_RESERVATIONS, Plans, reservation_rows, reserving
from foretrack.live.flow import Flow
from foretrack.output.tables import iso_times
from foretrack.server import flow_wire as wire
from foretrack.server.flow_bodies import PlansRoute
from foretrack.server.posted import collected
from foretrack.server.service import Served
from foretrack.server.tables import Format, Table, table_answer
from foretrack.units import seconds


async def _flow(service: Served) -> Flow:
    if service.flow is None:
        raise HTTPException(409, "this server has no route model")
    return service.flow


Flowing = Annotated[Flow, Depends(_flow)]


def in_turn(queue: str, at_once: int) -> params.Depends:
    """Requests wait without a thread, so that many of them take no more from the live cycle than a few."""

    async def wait(request: Request) -> AsyncIterator[None]:
        state, name = request.app.state, f"flow_{queue}"
        if not hasattr(state, name):
            setattr(state, name, asyncio.Semaphore(at_once))
        async with getattr(state, name):
            yield

    return params.Depends(wait, scope="function")


router = APIRouter(
    prefix="/api", tags=["posted plans"], route_class=PlansRoute, dependencies=[in_turn("posted", 1)]
)


def answer(**fields: object) -> Response:
    """Frames become lists of rows, without a Python object for each."""
    content = orjson.dumps(fields, default=lambda table: orjson.Fragment(iso_times(table).write_json()))
    return Response(content, media_type="application/json")


def tried(scenario: wire.Scenario, plans: Plans, demand: Demand) -> tuple[Effect, list[str]]:
    change = replace(scenario.change(), areas=scenario.areas.geojson() if scenario.areas else None)
    with collected() as notices:
        return effect_of(change, plans, demand, scenario.detour), notices


def comparison(
    effect: Effect, notices: list[str], scenario: wire.Scenario, periods: Periods, capacities: pl.DataFrame
) -> Response:
    return answer(
        notices=notices,
        basis=effect.before.basis,
        before=vars(outlook(effect.before, periods, capacities)),
        after=vars(
            outlook(effect.after, periods, capacities, scenario.merge, _capacities(scenario.capacities))
        ),
        moved=effect.moved,
        crossing=effect.crossing,
        still_crossing=effect.still_crossing,
    )


def _capacities(posted: list[wire.Capacity]) -> pl.DataFrame:
    return capacity.read_capacities(wire.frame(posted)) if posted else capacity.NO_CAPACITIES


def _plans(flow: Flow, posted: wire.PostedPlans, sectors: Airspace) -> Plans:
    """The posted areas and reservations, and no flight yet."""
    areas = Airspace(posted.areas.geojson()) if posted.areas else flow.areas
    rows = (
        reservation_rows(wire.frame(posted.reservations), areas) if posted.reservations else NO_RESERVATIONS
    )
    return Plans(sectors, reserving(flow.predictor, rows, areas), areas, rows)


def _tables(posted: wire.PostedPlans) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    plans, flights = posted.plans, wire.frame(posted.flights)
    if plans is not None:
        return plans, flights
    if flights is None:
        raise InputError("give plans, or flights with an origin and a destination")
    return flights, None


def _sectors(
    flow: Flow, posted: wire.LoadRequest | wire.PostedWhatIfRequest
) -> tuple[Airspace, pl.DataFrame]:
    if posted.sectors:
        return Airspace(posted.sectors.geojson()), _capacities(posted.capacities)
    if flow.sources.sectors is None:
        raise InputError("give sectors, as the server has none")
    return flow.sources.sectors, capacity.overlaid(_capacities(posted.capacities), flow.snapshot.capacities)


@router.post("/routes", response_model=Table[wire.RoutePoint])
def predict_routes(flow: Flowing, posted: wire.RoutesRequest, format: Format = "json") -> Response:
    """Each flight's route in 4D from the server's route model, as `foretrack route` writes it."""
    with collected() as notices:
        predictor = _plans(flow, posted, Airspace([])).predictor
        rows = predictor.predict(
            *_tables(posted), alternatives=posted.alternatives, keep_plans=posted.keep_plans
        )
    return table_answer(rows, notices, format)


@router.post("/load", response_model=wire.PostedLoad)
def count_load(flow: Flowing, posted: wire.LoadRequest) -> Response:
    """Counts, hotspots and each flight's sectors, as `foretrack load` writes them."""
    with collected() as notices:
        (sectors, capacities), (plans, flights) = _sectors(flow, posted), _tables(posted)
        load = SectorLoad(
            plans,
            sectors,
            flights,
            predictor=_plans(flow, posted, sectors).predictor,
            every=posted.every,
            clock_spread=posted.clock_spread,
            keep_plans=posted.keep_plans,
        )
        check_size(load.periods, len(sectors.names))
        counts, step_s = load.counts(), load.periods.step_s
    return answer(
        notices=notices,
        counts=with_hourly_entries(counts, step_s),
        hotspots=capacity.hotspots(capacity.against(counts, capacities, step_s)),
        sequences=load.sequences(),
    )


@router.post("/what-if", response_model=wire.Comparison)
def posted_what_if(flow: Flowing, posted: wire.PostedWhatIfRequest) -> Response:
    """The load of the posted plans before and after a change."""
    with collected() as notices:
        sectors, capacities = _sectors(flow, posted)
        plans = _plans(flow, posted, sectors).with_flights(flow.predictor.read(*_tables(posted)))
        effect, _ = tried(posted.change, plans, Planned(plans, posted.keep_plans))
    periods = Periods.covering(pl.concat([effect.before.stays, effect.after.stays]), seconds(posted.every))
    return comparison(effect, notices, posted.change, periods, capacities)
