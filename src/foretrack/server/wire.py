"""What the live routes send and take. Times are epoch milliseconds, UTC."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from foretrack.feeds.feed import State

# Trails and vectors are whole numbers of these, which halves a picture's size.
OFFSET_DEGREES = 1e-4
TRAIL_POINTS = 8
TRAIL_STEP_S = 15
VECTOR_HORIZONS_S = (60, 120)
FASTEST_REPLAY = 1000


class Problem(BaseModel):
    """Every refusal has this form."""

    detail: str


class FeedState(BaseModel):
    name: str
    state: State
    detail: str = Field(description="Why the feed is dead.")
    heard_ms: int | None = Field(description="When the feed was last heard.")
    fixes: int
    dropped: int


class ReplayState(BaseModel):
    start_ms: int
    end_ms: int
    speed: float
    paused: bool


class ReplayChange(BaseModel):
    """What is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    paused: bool | None = None
    speed: float | None = Field(None, gt=0, le=FASTEST_REPLAY)
    seek_ms: int | None = None


class Aircraft(BaseModel):
    """Columns of one length, with an entry for each flight being tracked."""

    flight_id: list[str]
    fix_ms: list[int] = Field(description="The time of the last fix.")
    latitude: list[float]
    longitude: list[float]
    altitude: list[int | None] = Field(description="Feet.")
    groundspeed: list[int | None] = Field(description="Knots.")
    track: list[int | None] = Field(description="Degrees true.")
    vertical_rate: list[int | None] = Field(description="Feet a minute.")
    onground: list[bool | None]
    squawk: list[str | None]
    icao24: list[str | None]
    callsign: list[str | None]
    typecode: list[str | None]
    registration: list[str | None]
    origin: list[str | None]
    destination: list[str | None]
    score: list[float | None]
    alert: list[str | None] = Field(description="The kind of the flight's open alert.")
    landing_ms: list[int | None] = Field(description="Flights that have one make up the arrival list.")
    landing_airport: list[str | None]
    trail: list[list[int]] = Field(
        description=f"Up to {TRAIL_POINTS} earlier positions, about {TRAIL_STEP_S} s apart, oldest first. "
        "They are flat pairs of latitude and longitude, as offsets from the last fix in 0.0001 degrees."
    )
    vector: list[list[int]] = Field(
        description="The forecast 60 s and 120 s from now, written as `trail` is. It ends where the flight lands."
    )


class Conflict(BaseModel):
    """Two flights that are forecast to come close, and where they will be closest."""

    flight_id: str
    other_id: str
    at_ms: int
    distance_nm: float
    vertical_ft: float
    probability: float
    latitude: float
    longitude: float


class LivePicture(BaseModel):
    source: str
    cycle: int
    run: int = Field(description="Changes when the clock jumps, as on a seek or when a replay loops.")
    now_ms: int | None = Field(description="The feed's clock. Null before the first cycle.")
    feed: FeedState
    replay: ReplayState | None = Field(description="Null for a live feed.")
    error: str | None = Field(description="What failed in the last cycle. The picture may then be old.")
    alerts_version: int = Field(description="Changes when `/api/alerts` has something new.")
    aircraft: Aircraft
    conflicts: list[Conflict] = Field(description="The likeliest first.")


class Fix(BaseModel):
    time_ms: int
    latitude: float
    longitude: float
    altitude: float | None
    score: float | None


class ForecastPoint(BaseModel):
    horizon: int = Field(description="Seconds from `now_ms`.")
    latitude: float
    longitude: float
    altitude: float | None
    radius_90: float | None = Field(description="Kilometres.")
    altitude_low: float | None
    altitude_high: float | None


class PathPoint(BaseModel):
    horizon: int
    latitude: float
    longitude: float
    altitude: float | None


class Alternative(BaseModel):
    weight: float
    points: list[PathPoint]


class FlightDetail(BaseModel):
    flight_id: str
    now_ms: int
    model: str | None = Field(description="The model that made the forecast.")
    landing_ms: int | None
    landing_airport: str | None
    track: list[Fix]
    forecast: list[ForecastPoint]
    alternatives: list[Alternative]


class Alert(BaseModel):
    id: int
    flight_id: str
    callsign: str | None
    kind: str
    raised_ms: int
    ended_ms: int | None = Field(description="The last fix at which it held, so far.")
    score: float | None
    reason: str
    latitude: float | None
    longitude: float | None
    altitude: float | None
    acknowledged_ms: int | None


class Acknowledgement(BaseModel):
    acknowledged: bool = True


class Box(BaseModel):
    """`west` is greater than `east` where the box spans the antimeridian."""

    south: float
    west: float
    north: float
    east: float


class SourceInfo(BaseModel):
    """A feed or replay that is being watched. Live routes take its `id` as `?source=`."""

    id: str
    name: str
    kind: Literal["feed", "replay", "upload"]
    forecast_model: str
    anomaly_model: str
    threshold: float = Field(description="The score from which a flight deviates.")
    credit: str
    notices: list[str] = Field(description="What reading a posted file had to say, such as dropped rows.")
    bounds: Box | None = Field(description="Where the traffic is. Null until a live feed has any.")


class Airport(BaseModel):
    icao: str
    iata: str | None
    name: str
    latitude: float
    longitude: float
    rank: int = Field(
        description="0: this source's traffic uses it. 1: international. 2: has an IATA code. 3: other."
    )


class SectorVolume(BaseModel):
    name: str
    lower_ft: float | None = Field(description="Null from the ground.")
    upper_ft: float | None = Field(description="Null without a ceiling.")
    polygons: list[list[list[tuple[float, float]]]] = Field(
        description="The coordinates of a GeoJSON MultiPolygon: longitude, then latitude."
    )


class Sectors(BaseModel):
    illustrative: bool = Field(description="They are made up, and no real airspace.")
    volumes: list[SectorVolume]


class Login(BaseModel):
    token: str = Field(max_length=1024)


class SourceHealth(BaseModel):
    id: str
    state: State
    error: str | None


class Health(BaseModel):
    status: Literal["ok", "failing"]
    sources: list[SourceHealth]
