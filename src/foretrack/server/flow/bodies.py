"""JSON bodies that hold a day's plans. Their points go straight into a frame, a part at a time.

A Pydantic object for each point would take gigabytes, and would hold up every other thread while it is made.
"""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import datetime
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import polars as pl
from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from msgspec import Meta, Raw
from pydantic import PlainValidator, WithJsonSchema

from foretrack.errors import InputError
from foretrack.flow.priority import give_way
from foretrack.readers.content import gunzip
from foretrack.routes.flights import POINT_COLUMNS
from foretrack.server.guards import LARGEST_BODY_BYTES
from foretrack.server.posted import LARGEST_FILE_BYTES, taken_in
from foretrack.units import instant

MOST_POINTS = 3_000_000
POINTS_AT_ONCE = 10_000
# A body up to this size does not wait behind posted files.
SMALL_BYTES = 1 << 20


def in_utc(time: datetime) -> datetime:
    if not 1970 < time.year < 2200:
        raise ValueError("the year must be from 1971 to 2199")
    return instant(time)


class PlanPoint(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    flight_id: Annotated[str, Meta(min_length=1, max_length=200)] | int
    sequence: Annotated[int, Meta(ge=0, le=10**9)]
    latitude: Annotated[float, Meta(ge=-90, le=90)]
    longitude: Annotated[float, Meta(ge=-180, le=360)]
    altitude: Annotated[float, Meta(ge=-2000, le=100_000, description="Feet.")] | None = None
    timestamp: datetime | None = None
    speed: Annotated[float, Meta(gt=0, le=3000, description="Knots.")] | None = None


def _is_frame(value: object) -> pl.DataFrame | None:
    if value is not None and not isinstance(value, pl.DataFrame):
        raise ValueError("must be a list of points")
    return value


_SCHEMA = {"type": "array", "items": msgspec.json.schema_components([PlanPoint])[1]["PlanPoint"]}
Points = Annotated[pl.DataFrame | None, PlainValidator(_is_frame), WithJsonSchema(_SCHEMA)]
_DECODER = msgspec.json.Decoder(list[PlanPoint], strict=False)
_COLUMNS = {name: (POINT_COLUMNS | {"sequence": pl.Int64()})[name] for name in PlanPoint.__struct_fields__}


def _points(text: Raw) -> pl.DataFrame | None:
    # Counting commas refuses a flood of tiny values before anything is made of it.
    is_flood = bytes(text).count(b",") > len(_COLUMNS) * MOST_POINTS
    rows, parts = [] if is_flood else msgspec.json.decode(text, type=list[Raw] | None) or [], []
    if is_flood or len(rows) > MOST_POINTS:
        raise InputError(f"plans: has over {MOST_POINTS:,} points, the limit")
    for first in range(0, len(rows), POINTS_AT_ONCE):
        give_way()
        try:
            points = _DECODER.decode(b"[%b]" % b",".join(rows[first : first + POINTS_AT_ONCE]))
            columns = {name: list(map(attrgetter(name), points)) for name in _COLUMNS}
            columns["flight_id"] = list(map(str, columns["flight_id"]))
            columns["timestamp"] = [time and in_utc(time) for time in columns["timestamp"]]
        except ValueError as error:
            place = f", counting from point {first:,}" if first else ""
            raise InputError(f"plans: {str(error)[:200]}{place}") from None
        parts.append(pl.DataFrame(columns, _COLUMNS))
    return pl.DataFrame([column for column in pl.concat(parts) if column.count()]) if parts else None


def _parsed(text: bytes | Raw, may_nest: bool = True) -> dict[str, Any]:
    fields = msgspec.json.decode(text, type=dict[str, Raw])
    found: dict[str, Any] = {}
    if "plans" in fields:
        found["plans"] = _points(fields.pop("plans"))
    if may_nest and "change" in fields:
        found["change"] = _parsed(fields.pop("change"), may_nest=False)
    if sum(map(len, fields.values())) > LARGEST_BODY_BYTES:
        raise HTTPException(
            413, f"beside its plans, the request is over {LARGEST_BODY_BYTES:,} bytes, the limit"
        )
    return found | {name: msgspec.json.decode(value) for name, value in fields.items()}


def _document(body: bytes, may_be_packed: bool) -> dict[str, Any]:
    try:
        return _parsed(gunzip(body, LARGEST_FILE_BYTES) if may_be_packed else body)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise InputError(f"the body must be a JSON object, with lists of rows: {str(error)[:200]}") from None


class _Parsed(Request):
    document: dict[str, Any]

    async def body(self) -> bytes:
        return b"{}"

    async def json(self) -> dict[str, Any]:
        return self.document


class PlansRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def parse_and_handle(request: Request) -> Response:
            if request.method != "POST":
                return await handle(request)
            if "json" not in request.headers.get("content-type", ""):
                raise HTTPException(415, "send JSON, with the header Content-Type: application/json")
            stated = request.headers.get("content-length", "")
            is_small = (
                stated.isdecimal()
                and int(stated) <= SMALL_BYTES
                and "content-encoding" not in request.headers
            )
            async with AsyncExitStack() as stack:
                body = await (request.body() if is_small else stack.enter_async_context(_taken_in(request)))
                parsed = _Parsed(request.scope, request.receive)
                parsed.document = await asyncio.to_thread(_document, body, not is_small)
                return await handle(parsed)

        return parse_and_handle


_taken_in = asynccontextmanager(taken_in)
