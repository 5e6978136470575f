"""Routes, load and what-ifs on posted plans. Nothing is kept, and the results are the commands'.

The readers take a string for a path, so they are only ever handed frames and parsed GeoJSON.
"""

import polars as pl
from fastapi import APIRouter, Response

from foretrack.airspace.volumes import Airspace
from foretrack.errors import InputError
from foretrack.flow import capacity
from foretrack.flow.counts import Periods
from foretrack.flow.demand import Planned
from foretrack.flow.load import SectorLoad
from foretrack.flow.outlook import check_size, with_hourly_entries
from foretrack.flow.plans import NO_RESERVATIONS, Plans, reservation_rows, reserving
from foretrack.live.flow import Flow
from foretrack.server.flow import answers, questions
from foretrack.server.flow.bodies import PlansRoute
from foretrack.server.flow.shared import Flowing, answer, capacities_of, comparison, in_turn, tried
from foretrack.server.posted import collected
from foretrack.server.tables import Format, Table, table_answer
from foretrack.units import seconds

router = APIRouter(
    prefix="/api", tags=["posted plans"], route_class=PlansRoute, dependencies=[in_turn("posted", 1)]
)


def _plans(flow: Flow, posted: questions.PostedPlans, sectors: Airspace) -> Plans:
    """The posted areas and reservations, and no flight yet."""
    areas = Airspace(posted.areas.geojson()) if posted.areas else flow.areas
    rows = (
        reservation_rows(questions.frame(posted.reservations), areas)
        if posted.reservations
        else NO_RESERVATIONS
    )
    return Plans(sectors, reserving(flow.predictor, rows, areas), areas, rows)


def _tables(posted: questions.PostedPlans) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    plans, flights = posted.plans, questions.frame(posted.flights)
    if plans is not None:
        return plans, flights
    if flights is None:
        raise InputError("give plans, or flights with an origin and a destination")
    return flights, None


def _sectors(
    flow: Flow, posted: questions.LoadRequest | questions.PostedWhatIfRequest
) -> tuple[Airspace, pl.DataFrame]:
    if posted.sectors:
        return Airspace(posted.sectors.geojson()), capacities_of(posted.capacities)
    if flow.sources.sectors is None:
        raise InputError("give sectors, as the server has none")
    return flow.sources.sectors, capacity.overlaid(capacities_of(posted.capacities), flow.snapshot.capacities)


@router.post("/routes", response_model=Table[answers.RoutePoint])
def predict_routes(flow: Flowing, posted: questions.RoutesRequest, format: Format = "json") -> Response:
    """Each flight's route in 4D from the server's route model, as `foretrack route` writes it."""
    with collected() as notices:
        predictor = _plans(flow, posted, Airspace([])).predictor
        rows = predictor.predict(
            *_tables(posted), alternatives=posted.alternatives, keep_plans=posted.keep_plans
        )
    return table_answer(rows, notices, format)


@router.post("/load", response_model=answers.PostedLoad)
def count_load(flow: Flowing, posted: questions.LoadRequest) -> Response:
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


@router.post("/what-if", response_model=answers.Comparison)
def posted_what_if(flow: Flowing, posted: questions.PostedWhatIfRequest) -> Response:
    """The load of the posted plans before and after a change."""
    with collected() as notices:
        sectors, capacities = _sectors(flow, posted)
        plans = _plans(flow, posted, sectors).with_flights(flow.predictor.read(*_tables(posted)))
        effect, _ = tried(posted.change, plans, Planned(plans, posted.keep_plans))
    periods = Periods.covering(pl.concat([effect.before.stays, effect.after.stays]), seconds(posted.every))
    return comparison(effect, notices, posted.change, periods, capacities)
