"""What the routes for plans and load send. The tables have the commands' columns, and times are ISO 8601."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from foretrack.flow.demand import Basis
from foretrack.live.flow import Part
from foretrack.server.flow.questions import Reservation, RolloutFilter

Line = list[tuple[float, float]]


class RoutePoint(BaseModel):
    flight_id: str
    sequence: int
    latitude: float
    longitude: float
    altitude: float | None
    timestamp: datetime | None
    alternative: int | None = Field(None, description="Only with `alternatives`. 0 is the best guess.")
    probability: float | None = None
    source: str
    note: str | None


class Count(BaseModel):
    """`low` and `high` bound the 80% range."""

    sector: str
    start: datetime
    end: datetime
    entries: float
    entries_low: int
    entries_high: int
    occupancy: int
    occupancy_low: int
    occupancy_high: int
    mean_occupancy: float
    weighted_occupancy: float
    hourly_entries: float = Field(description="The entries in the hour that ends with the period.")


class Hotspot(BaseModel):
    sector: str
    start: datetime
    end: datetime
    measure: Literal["entries", "occupancy"]
    load: float
    capacity: float
    outlook: Literal["expected", "possible"]


class Position(BaseModel):
    """A sector, or several that are worked as one, with its capacities."""

    sector: str
    sectors: list[str]
    entries: float | None
    occupancy: float | None


class Load(BaseModel):
    positions: list[Position]
    counts: list[Count]
    hotspots: list[Hotspot]


class CurrentLoad(Load):
    basis: Basis
    revision: int


class Stay(BaseModel):
    flight_id: str
    sequence: int
    sector: str
    entered_at: datetime
    left_at: datetime
    entry_altitude: float
    exit_altitude: float


class PostedLoad(BaseModel):
    notices: list[str]
    counts: list[Count]
    hotspots: list[Hotspot]
    sequences: list[Stay]


class Comparison(BaseModel):
    notices: list[str]
    basis: Basis
    before: Load
    after: Load
    moved: list[str] = Field(description="The flights whose sectors or times change.")
    crossing: list[str] = Field(
        description="The flights that were through an area during the change's reservations."
    )
    still_crossing: list[str] = Field(description="The flights that are so after the change.")


class RoutedFlight(BaseModel):
    """Lines are of longitude and latitude. Times and altitudes are those in the sectors that were asked for."""

    flight_id: str
    callsign: str | None
    typecode: str | None
    origin: str | None
    destination: str | None
    entered_at: datetime | None = None
    left_at: datetime | None = None
    entry_altitude: float | None = None
    exit_altitude: float | None = None
    source: str | None = Field(None, description="Where `predicted` is from.")
    note: str | None = None
    apart_nm: float | None = Field(None, description="The farthest that `predicted` is from `planned`.")
    planned: Line | None = None
    predicted: Line | None = Field(None, description="The predicted route, or the live forecast.")
    changed: Line | None = Field(None, description="The route after a what-if, where that differs.")


class RoutedFlights(BaseModel):
    total: int = Field(description="More than are listed, if there are very many.")
    flights: list[RoutedFlight]


class WatchedFile(BaseModel):
    role: str
    read_at: datetime = Field(description="When the version in use was taken up.")
    error: str | None = Field(description="Why a later version is not in use.")
    notices: list[str]


class FlowStatus(BaseModel):
    revision: int = Field(
        description="Rises with each change to plans, reservations, capacities or the roll-out."
    )
    loading: bool = Field(description="The plans are being predicted for the first time.")
    now: datetime | None = Field(description="The source's clock.")
    sectors: int
    illustrative: list[Part] = Field(description="What is made up.")
    flights: int = Field(description="With none, the load is counted from live forecasts.")
    predicted_flights: int
    first_at: datetime | None = Field(description="The first entry of any plan.")
    last_at: datetime | None
    model: str
    predicts_from_plans: bool
    knows_reservations: bool = Field(description="Otherwise reservations only veto predicted routes.")
    rollout: RolloutFilter
    reservations: list[Reservation]
    files: list[WatchedFile]
    posted_flights: int = Field(
        description="Posted flights and areas ignore the files until they are released."
    )
    posted_areas: list[str]
    held_back: list[str] = Field(
        description="Up to 1,000 posted flights and areas that a file has changed since."
    )


class Updated(BaseModel):
    notices: list[str]
    status: FlowStatus
