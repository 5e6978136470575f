"""What the routes for plans and load take. The tables have the commands' columns, and times are ISO 8601."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from foretrack.flow.demand import Basis
from foretrack.flow.plans import Change
from foretrack.server.flow.bodies import Points, in_utc

MOST_FLIGHTS = 100_000
MOST_ROWS = 10_000
MOST_VERTICES = 200_000
# The sides of all posted polygons together.
MOST_DEGREES = 50_000


Time = Annotated[datetime, AfterValidator(in_utc)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Names = Annotated[list[Name], Field(max_length=MOST_FLIGHTS)]
Level = Annotated[float, Field(ge=0, le=999, description="A flight level.")]
Knots = Annotated[float, Field(gt=0, le=3000, description="Knots.")]
Every = Annotated[str, Field(max_length=20, description="The length of a period, such as `15m`.")]


class Posted(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


def frame(rows: Sequence[BaseModel]) -> pl.DataFrame | None:
    """The columns that any row gives."""
    if not rows:
        return None
    columns = ((name, [getattr(row, name) for row in rows]) for name in type(rows[0]).model_fields)
    return pl.DataFrame({name: values for name, values in columns if values.count(None) < len(rows)})


class FlightRow(Posted):
    flight_id: Name
    callsign: Name | None = None
    typecode: Name | None = None
    origin: Name | None = None
    destination: Name | None = None
    departure_at: Time | None = None
    arrival_at: Time | None = None
    requested_level: Level | None = None
    entry_level: Level | None = None
    exit_level: Level | None = None
    speed: Knots | None = None
    weight: float | None = Field(None, ge=0, le=1000)


class Reservation(Posted):
    area: Name
    start: Time
    end: Time
    lower: Name | None = Field(
        None, description="As `245`, `FL245` or `5000 ft`. By default, the area's floor."
    )
    upper: Name | None = None


class Capacity(Posted):
    sector: Name = Field(description="A sector, or a position such as `W+E`.")
    entries: float | None = Field(None, ge=0, description="Flights an hour.")
    occupancy: float | None = Field(None, ge=0, description="Flights at once.")


Ring = list[Annotated[list[float], Field(min_length=2, max_length=3)]]


class Polygon(BaseModel):
    type: Literal["Polygon"]
    coordinates: list[Ring]


class MultiPolygon(BaseModel):
    type: Literal["MultiPolygon"]
    coordinates: list[list[Ring]]


class Feature(BaseModel):
    id: str | int | None = None
    properties: dict[str, Any] | None = Field(
        None, description="`name`, and `lower` and `upper` flight levels."
    )
    geometry: Polygon | MultiPolygon = Field(discriminator="type")


class Shapes(BaseModel):
    """A GeoJSON FeatureCollection of polygons."""

    features: list[Feature] = Field(max_length=MOST_ROWS)

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        shapes = [feature.geometry for feature in self.features]
        rings = [
            ring
            for shape in shapes
            for polygon in ([shape.coordinates] if shape.type == "Polygon" else shape.coordinates)
            for ring in polygon
        ]
        if sum(map(len, rings)) > MOST_VERTICES:
            raise ValueError(f"has over {MOST_VERTICES:,} corners")
        sides = (
            abs(a[0] - b[0]) + abs(a[1] - b[1])
            for ring in rings
            for a, b in zip(ring, ring[1:] + ring[:1], strict=True)
        )
        if not sum(sides) <= MOST_DEGREES:
            raise ValueError(f"its sides are over {MOST_DEGREES:,} degrees long in all")
        return self

    def geojson(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


class _Tables(Posted):
    plans: Points = None
    flights: list[FlightRow] = Field([], max_length=MOST_FLIGHTS)
    reservations: list[Reservation] = Field([], max_length=MOST_ROWS)


class Update(_Tables):
    """`plans` refile or add flights, and `flights` changes the columns that it gives, such as `departure_at`.

    `reservations` replace all rows of the areas that they name.
    """

    cancel: Names = Field([], description="Flights to take out.")
    free: Names = Field([], description="Areas that lose their reservations.")

    def change(self) -> Change:
        return Change(self.plans, frame(self.flights), self.cancel, frame(self.reservations), self.free)


class Scenario(Update):
    """A change that is only tried."""

    areas: Shapes | None = Field(None, description="Further areas to reserve.")
    detour: bool = Field(
        False, description="Send flights round these reservations by a rule, the shorter way."
    )
    merge: list[Annotated[Names, Field(min_length=2)]] = Field(
        [], max_length=MOST_ROWS, description="Sectors to work as one position, which is named as `W+E`."
    )
    capacities: list[Capacity] = Field([], max_length=MOST_ROWS)


class Counting(Posted):
    basis: Basis | None = Field(
        None, description="By default `predicted` where there are plans, or else `forecasts`."
    )


class Window(Counting):
    start: Time | None = Field(
        None, description="By default now or, if no plan is near that, the first plan."
    )
    span: Every | None = Field(None, description="By default `6h`, or `30m` for forecasts.")
    every: Every | None = Field(None, description="By default `15m`, or `2m` for forecasts.")


class Focus(Posted):
    sectors: Annotated[Names, Field(min_length=1)]
    start: Time
    end: Time


class WhatIfRequest(Window):
    change: Scenario


class WhatIfFlightsRequest(Counting):
    change: Scenario
    focus: Focus | None = Field(None, description="By default, the flights that the change concerns.")


class PostedPlans(_Tables):
    """Without `plans`, `flights` is a schedule."""

    areas: Shapes | None = Field(None, description="By default, the server's.")
    keep_plans: bool = False


class RoutesRequest(PostedPlans):
    alternatives: bool = False


class _Counted(PostedPlans):
    sectors: Shapes | None = Field(None, description="By default the server's, with its capacities.")
    capacities: list[Capacity] = Field([], max_length=MOST_ROWS)
    every: Every = "15m"


class LoadRequest(_Counted):
    clock_spread: Every | None = Field(
        None, description="The standard deviation of take-offs, such as `10m`."
    )


class PostedWhatIfRequest(_Counted):
    change: Scenario


class RolloutFilter(Posted):
    """A flight is predicted if it matches every list that is given, and is in the share. The rest keep their plans."""

    callsign: Names = Field([], description="Beginnings of callsigns.")
    typecode: Names = Field([], description="Beginnings of type codes.")
    origin: Names = []
    destination: Names = []
    share: float = Field(1, ge=0, le=1, description="0 returns everyone to the plans.")
