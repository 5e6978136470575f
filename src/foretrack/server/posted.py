"""Files that clients send. The readers get a temporary file of the server's naming, and never a client's text."""

import asyncio
import io
import logging
import re
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Literal
from zoneinfo import available_timezones

from fastapi import Depends, HTTPException, Query, Request
from pydantic import BaseModel, Field

from foretrack.errors import InputError
from foretrack.readers import Reading, ReadOptions, read_tracks
from foretrack.readers.archives import Archive, is_archive
from foretrack.readers.content import GZIP, gunzip, naming
from foretrack.readers.parquet import PARQUET, checked_extent
from foretrack.readers.traces import plain_size

LARGEST_FILE_BYTES = 256 << 20
LARGEST_UNPACKED_BYTES = 512 << 20
MOST_PARQUET_CELLS = 200_000_000
MOST_FIXES = 10_000_000
# Of JSON or XML, whose every object, list or element becomes a Python object.
MOST_PIECES = 6_000_000
# Over all requests together.
MOST_HELD_BYTES = 2 * LARGEST_FILE_BYTES
MOST_AT_ONCE = 4
UNNAMED = "the posted file"
OPTIONS_HINT = " (an option of 'foretrack serve --replay FILE', or a query parameter with _ for -)"


class TrackRow(BaseModel):
    """Other columns of the track table may be given too."""

    flight_id: str
    timestamp: datetime
    latitude: float
    longitude: float
    altitude: float | None = Field(description="Feet.")


TRACKS_BODY = {
    "requestBody": {
        "required": True,
        "description": "A table as JSON, or the bytes of any file that Foretrack reads. Either may be gzipped.",
        "content": {
            "application/json": {"schema": {"type": "array", "items": TrackRow.model_json_schema()}},
            "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
        },
    }
}


class Intake:
    """Bounds the memory that posted files take together."""

    def __init__(self) -> None:
        self.held_bytes = 0
        self.turns = asyncio.Semaphore(MOST_AT_ONCE)


async def taken_in(request: Request) -> AsyncIterator[bytes]:
    # Gzip is known by its content, as in a file.
    if request.headers.get("content-encoding", "identity").lower() not in ("identity", "gzip"):
        raise HTTPException(415, "send the body as it is, or compressed with gzip")
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the file's bytes as the body, not a form: curl --data-binary @FILE")
    request.state.body_limit = LARGEST_FILE_BYTES
    intake: Intake = request.app.state.intake
    chunks, size = [], 0
    try:
        async for chunk in request.stream():
            chunks.append(chunk)
            size += len(chunk)
            intake.held_bytes += len(chunk)
            if intake.held_bytes > MOST_HELD_BYTES:
                raise HTTPException(429, "the server is busy with other large files", {"Retry-After": "10"})
        body = b"".join(chunks)
        chunks.clear()
        async with intake.turns:
            yield body
    finally:
        intake.held_bytes -= size


# With this scope, a client that is slow to read its answer holds no turn.
Body = Annotated[bytes, Depends(taken_in, scope="function")]


@contextmanager
def posted_file(body: bytes, name: str = UNNAMED) -> Iterator[Path]:
    """The body as a file, whose content tells its format. ``name`` stands for it in messages, and no more."""
    with tempfile.TemporaryDirectory(prefix="foretrack-") as folder, collected() as notices:
        path = Path(folder) / "flight"
        try:
            with naming(path):
                content = gunzip(body, LARGEST_UNPACKED_BYTES)
                path.write_bytes(content)
                _check_unpacked_size(path, content)
            del content
            yield path
        except InputError as error:
            hint = OPTIONS_HINT if " --" in str(error) else ""
            raise InputError(str(error).replace(str(path), name) + hint) from None
        finally:
            notices[:] = [notice.replace(str(path), name) for notice in notices]


def _check_unpacked_size(path: Path, content: bytes) -> None:
    if content.startswith(GZIP):
        raise InputError("is compressed twice; send it compressed once at most")
    if content.startswith(PARQUET):
        extent = checked_extent(io.BytesIO(content))
        if extent.cells > MOST_PARQUET_CELLS:
            raise HTTPException(413, f"the table has over {MOST_PARQUET_CELLS:,} cells, the limit")
        if extent.plain_bytes > 8 * MOST_PARQUET_CELLS:
            raise HTTPException(413, f"the table unpacks to over {8 * MOST_PARQUET_CELLS:,} bytes, the limit")
        _check_fixes(extent.rows)
    elif is_archive(path, content):
        size = 0
        for batch in Archive([path]).batches():
            size += sum(plain_size(trace) for _, trace in batch)
            if size > LARGEST_UNPACKED_BYTES:
                raise HTTPException(
                    413, f"the archive unpacks to over {LARGEST_UNPACKED_BYTES >> 20} MiB, the limit"
                )
    elif re.match(rb"(\xef\xbb\xbf)?\s*[{[<]", content) and sum(map(content.count, b"{[<")) > MOST_PIECES:
        raise HTTPException(
            413, f"it has over {MOST_PIECES:,} objects, lists or tags, the limit; send Parquet"
        )


def _check_fixes(count: int) -> None:
    if count > MOST_FIXES:
        raise HTTPException(413, f"it has over {MOST_FIXES:,} fixes, the limit; give it to a command instead")


def posted_tracks(body: bytes, options: ReadOptions, name: str = UNNAMED) -> Reading:
    with posted_file(body, name) as path:
        reading = read_tracks(path, None, options)
    _check_fixes(reading.tracks.height)
    return reading


_zones = cache(available_timezones)


def _read_options(
    timezone: Annotated[str | None, Query(description="The zone of times that state none.")] = None,
    column: Annotated[list[str] | None, Query(description="NAME=HEADER, as in `altitude=Hoehe`.")] = None,
    unit: Annotated[list[str] | None, Query(description="NAME=UNIT, as in `altitude=m`.")] = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    recorded_at: Annotated[str | None, Query(description="When a Beast, AVR or ASTERIX file began.")] = None,
    recorded_for: Annotated[str | None, Query(description="How long an AVR file lasted.")] = None,
    receiver: Annotated[str | None, Query(description="LAT,LON")] = None,
    clock: Literal["12mhz", "gps"] | None = None,
    asterix_edition: Annotated[list[str] | None, Query(description="CATEGORY=EDITION")] = None,
    repeats_positions: bool | None = None,
) -> ReadOptions:
    # A zone is looked up as a file, so only listed names get that far.
    if timezone is not None and timezone not in _zones():
        raise InputError("that is not a time zone: name one such as Europe/Oslo")
    return ReadOptions.from_text(
        column,
        unit,
        asterix_edition,
        receiver,
        timezone=timezone,
        date_order=date_order,
        recorded_at=recorded_at,
        recorded_for=recorded_for,
        clock=clock,
        repeats_positions=repeats_positions,
    )


Options = Annotated[ReadOptions, Depends(_read_options)]

_notices: ContextVar[list[str] | None] = ContextVar("notices", default=None)


def _divert(record: logging.LogRecord) -> bool:
    if (notices := _notices.get()) is not None:
        notices.append(record.getMessage())
    return notices is None


@contextmanager
def collected() -> Iterator[list[str]]:
    """What a command would print about a file goes to this list, for the client, and not to the server's log."""
    log = logging.getLogger("foretrack")
    if not log.handlers:
        log.addHandler(logging.StreamHandler())
    log.handlers[0].addFilter(_divert)
    outer = _notices.get()
    notices = [] if outer is None else outer
    before = _notices.set(notices)
    try:
        yield notices
    finally:
        _notices.reset(before)
