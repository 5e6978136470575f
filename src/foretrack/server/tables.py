"""Forecasts, scores and alerts for posted tracks. Nothing is kept, and the results are the commands'."""

import io
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Generic, Literal, TypeVar

import orjson
import polars as pl
from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, Field

from foretrack.anomaly.monitor import Detection, Monitor
from foretrack.errors import InputError
from foretrack.forecast.forecaster import Forecasts
from foretrack.output.tables import encode_table
from foretrack.readers import ReadOptions
from foretrack.server.posted import TRACKS_BODY, Body, Options, TrackRow, collected, posted_tracks
from foretrack.server.service import Chosen, Source

router = APIRouter(prefix="/api", tags=["posted tracks"])

Format = Literal["json", "csv", "parquet"]
MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
MOST_ROWS = {"json": 3_000_000, "csv": 6_000_000, "parquet": 20_000_000}
Row = TypeVar("Row")


class ScoreRow(TrackRow):
    score: float | None


class PathRow(BaseModel):
    flight_id: str
    issued_at: datetime
    horizon: int = Field(description="Seconds.")
    latitude: float
    longitude: float
    altitude: float | None = Field(description="Feet.")


class ForecastRow(PathRow):
    radius_90: float | None = Field(description="Kilometres.")
    altitude_low: float | None
    altitude_high: float | None
    landing_at: datetime | None
    model: str


class AlternativeRow(PathRow):
    alternative: int
    weight: float


class AlertRow(BaseModel):
    flight_id: str
    kind: str
    raised_at: datetime
    ended_at: datetime
    score: float | None
    reason: str
    latitude: float
    longitude: float
    altitude: float | None


class Table(BaseModel, Generic[Row]):
    notices: list[str] = Field(description="What the command would print, such as rows that were dropped.")
    rows: list[Row]


@dataclass(frozen=True)
class Issuing:
    at: Annotated[str | None, Query(description="Issue at this time. By default, from each last fix.")] = None
    every: Annotated[str | None, Query(description="Issue at whole multiples of this, such as `60s`.")] = None
    horizon: Annotated[str, Query(description="How far ahead, up to `30m`.")] = "600s"


Asked = Annotated[Issuing, Depends()]
PerThousand = Annotated[float | None, Query(description="How many of 1,000 normal flights may deviate.")]


def _returning(model: type[BaseModel]) -> dict[str, Any]:
    others: dict[str, object] = {MEDIA_TYPES["csv"]: {}, MEDIA_TYPES["parquet"]: {}}
    return {"response_model": model, "responses": {200: {"content": others}}, "openapi_extra": TRACKS_BODY}


@router.post("/forecast", **_returning(Table[ForecastRow]))
def forecast(source: Chosen, options: Options, body: Body, asked: Asked, format: Format = "json") -> Response:
    """The best guess for each flight, as `foretrack forecast` writes it."""
    with collected() as notices:
        forecasts = _forecasts(source, body, options, format, **vars(asked))
    return table_answer(forecasts.best, notices, format)


@router.post("/alternatives", **_returning(Table[AlternativeRow]))
def alternatives(
    source: Chosen, options: Options, body: Body, asked: Asked, format: Format = "json"
) -> Response:
    """The weighted other paths, as `foretrack forecast --alternatives` writes them."""
    with collected() as notices:
        forecasts = _forecasts(source, body, options, format, **vars(asked), forks=True)
    return table_answer(forecasts.alternatives, notices, format)


@router.post("/detect", **_returning(Table[AlertRow]))
def detect(
    source: Chosen, options: Options, body: Body, per_thousand: PerThousand = None, format: Format = "json"
) -> Response:
    """The alerts, as `foretrack detect` writes them."""
    with collected() as notices:
        alerts = _detection(source, body, options, per_thousand).alerts
    return table_answer(alerts, notices, format)


@router.post("/score", **_returning(Table[ScoreRow]))
def score(source: Chosen, options: Options, body: Body, format: Format = "json") -> Response:
    """Every fix with its score, as `foretrack detect --scores` writes them."""
    with collected() as notices:
        tracks = _detection(source, body, options, None).tracks
    return table_answer(tracks, notices, format)


def _forecasts(source: Source, body: bytes, options: ReadOptions, format: Format, **asked: Any) -> Forecasts:
    tracks = posted_tracks(body, options).tracks
    return source.watch.forecaster.run(tracks, most_rows=MOST_ROWS[format], **asked)


def _detection(source: Source, body: bytes, options: ReadOptions, per_thousand: float | None) -> Detection:
    monitor = source.watch.monitor
    if per_thousand is not None:
        monitor = Monitor(monitor.detector, per_thousand)
    return monitor.review(posted_tracks(body, options))


def table_answer(table: pl.DataFrame, notices: list[str], format: Format) -> Response:
    if table.height > MOST_ROWS[format]:
        raise InputError(
            f"that is over {MOST_ROWS[format]:,} rows, the limit for {format}; send less at a time"
        )
    before, after = (
        (b'{"notices":%b,"rows":' % orjson.dumps(notices), b"}") if format == "json" else (b"", b"")
    )
    content = io.BytesIO()
    content.write(before)
    encode_table(table, f".{format}", content)
    content.write(after)
    return Response(content.getvalue(), media_type=MEDIA_TYPES[format])
