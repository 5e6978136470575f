"""What the routes on current plans and those on posted plans both use."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Annotated

import orjson
import polars as pl
from fastapi import Depends, HTTPException, Request, Response, params

from foretrack.flow import capacity
from foretrack.flow.counts import Periods
from foretrack.flow.demand import Demand
from foretrack.flow.outlook import Effect, effect_of, outlook
from foretrack.flow.plans import Plans
from foretrack.live.flow import Flow
from foretrack.output.tables import iso_times
from foretrack.server.flow import questions
from foretrack.server.posted import collected
from foretrack.server.service import Served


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


def answer(**fields: object) -> Response:
    """Frames become lists of rows, without a Python object for each."""
    content = orjson.dumps(fields, default=lambda table: orjson.Fragment(iso_times(table).write_json()))
    return Response(content, media_type="application/json")


def tried(scenario: questions.Scenario, plans: Plans, demand: Demand) -> tuple[Effect, list[str]]:
    change = replace(scenario.change(), areas=scenario.areas.geojson() if scenario.areas else None)
    with collected() as notices:
        return effect_of(change, plans, demand, scenario.detour), notices


def comparison(
    effect: Effect,
    notices: list[str],
    scenario: questions.Scenario,
    periods: Periods,
    capacities: pl.DataFrame,
) -> Response:
    return answer(
        notices=notices,
        basis=effect.before.basis,
        before=vars(outlook(effect.before, periods, capacities)),
        after=vars(
            outlook(effect.after, periods, capacities, scenario.merge, capacities_of(scenario.capacities))
        ),
        moved=effect.moved,
        crossing=effect.crossing,
        still_crossing=effect.still_crossing,
    )


def capacities_of(posted: list[questions.Capacity]) -> pl.DataFrame:
    return capacity.read_capacities(questions.frame(posted)) if posted else capacity.NO_CAPACITIES
