"""readsb traces: ``trace_full_*.json`` and ``trace_recent_*.json``, one aircraft a file, gzipped or plain."""

import codecs
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
import polars as pl
from isal import igzip_lib, isal_zlib

from foretrack.arrays import Array, latest, previous
from foretrack.errors import InputError
from foretrack.readers.conforming import conform
from foretrack.readers.content import GZIP
from foretrack.readers.reading import Reading
from foretrack.tracks.legs import LONGEST_GAP_S
from foretrack.tracks.schema import TIME, numbers

# A day of one fix a second takes about 15 MB.
LARGEST_TRACE = 32 * 2**20
TRACE_NAME = re.compile(r"trace_(full|recent)_.*\.json(\.gz)?")
_POINTS_AT_ONCE = 100_000
_NEW_LEG = 2
# Numbers may come as text, and the bounds keep "nan" and "inf" out.
_Number = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]


class _Detail(msgspec.Struct, gc=False):
    flight: str | None = None
    squawk: str | None = None
    nav_altitude_mcp: _Number | None = None
    nav_altitude_fms: _Number | None = None
    nav_heading: _Number | None = None


class _Point(msgspec.Struct, array_like=True, gc=False):
    offset: Annotated[float, msgspec.Meta(ge=-1e7, le=1e7)]
    latitude: _Number | None
    longitude: _Number | None
    altitude: _Number | Literal["ground"] | None
    groundspeed: _Number | None
    track: _Number | None
    flags: Annotated[int, msgspec.Meta(ge=0, le=2**31)]
    vertical_rate: _Number | None = None
    detail: _Detail | None = None


class Trace(msgspec.Struct, gc=False, rename={"points": "trace", "registration": "r", "typecode": "t"}):
    icao: Annotated[str, msgspec.Meta(min_length=1, max_length=16)]
    timestamp: Annotated[float, msgspec.Meta(ge=1e8, le=4e9)]
    points: list[_Point]
    registration: str | None = None
    typecode: str | None = None


_DECODER = msgspec.json.Decoder(Trace, strict=False)


def is_trace(head: bytes) -> bool:
    return re.search(rb'"trace"\s*:\s*\[\s*[\[\]]', head) is not None


def read_traces(files: Iterable[tuple[str, bytes]], damaged: list[str] | None = None) -> pl.DataFrame:
    """One table from each file's name and content, since a table for each would cost more than parsing it.

    A damaged file raises ``InputError``, unless there is a list to name it in: one must not cost the day.
    """
    tables, group, points = [], list[Trace](), 0
    for name, content in files:
        # Parsed points are Python objects, so only a few should be alive at once.
        if points > _POINTS_AT_ONCE:
            tables.append(_table(group))
            group, points = [], 0
        try:
            group.append(_DECODER.decode(unpacked(content).removeprefix(codecs.BOM_UTF8)))
            points += len(group[-1].points)
        except (ValueError, RecursionError, msgspec.DecodeError) as error:
            if damaged is None:
                raise InputError(f"{name}: not a whole readsb trace: {error}") from None
            damaged.append(name)
    return pl.concat([*tables, _table(group)])


def as_reading(tracks: pl.DataFrame) -> Reading:
    """In place of ``conform``, which takes longer than reading a trace: only positions can still be wrong."""
    is_placed = (np.abs(numbers(tracks, "latitude")) <= 90) & (np.abs(numbers(tracks, "longitude")) <= 180)
    return Reading(tracks) if is_placed.all() else conform(tracks)


def start_of(path: Path) -> bytes:
    """Enough for any true trace, and to tell that a larger file is none."""
    with path.open("rb") as file:
        return file.read(min(path.stat().st_size, LARGEST_TRACE + 1))


def plain_size(content: bytes) -> int:
    """The size once gunzipped, which gzip states in its last four bytes."""
    return int.from_bytes(content[-4:], "little") if content.startswith(GZIP) else len(content)


def unpacked(content: bytes) -> bytes:
    """A trace's text, or ``ValueError``. ISA-L inflates three times as fast as the standard library."""
    size = plain_size(content)
    if size > LARGEST_TRACE:
        raise ValueError(f"it is cut short, or holds more than {LARGEST_TRACE >> 20} MB")
    if not content.startswith(GZIP):
        return content
    inflater = isal_zlib.decompressobj(31)
    with suppress(igzip_lib.IsalError):  # type: ignore[arg-type]
        plain = inflater.decompress(content, size + 1)
        if inflater.eof:
            return plain
    raise ValueError("its gzip stream is cut short or damaged")


def _table(traces: Sequence[Trace]) -> pl.DataFrame:
    """The track table. On the ground, altitude is null."""
    points = [point for trace in traces for point in trace.points]
    owner = np.repeat(np.arange(len(traces), dtype=np.uint32), [len(trace.points) for trace in traces])
    base_ms = np.rint(_numbers([trace.timestamp for trace in traces]) * 1000)
    ms = (base_ms[owner] + np.rint(_numbers([point.offset for point in points]) * 1000)).astype(np.int64)
    flags = pl.Series([point.flags for point in points], dtype=pl.Int64).to_numpy()
    new_leg = (owner != previous(owner)) | (flags & _NEW_LEG > 0) | (ms - previous(ms) > LONGEST_GAP_S * 1000)
    # No true altitude is infinite, so that can stand for the ground.
    altitude = _numbers([np.inf if point.altitude == "ground" else point.altitude for point in points])
    grounded = np.isinf(altitude)

    def of_aircraft(texts: list[str | None]) -> pl.Series:
        return pl.Series(texts, dtype=pl.String)[owner]

    details = _details(points, new_leg)
    columns = {
        "timestamp": pl.Series(ms * 1000).cast(TIME),
        "latitude": _floats([point.latitude for point in points]),
        "longitude": _floats([point.longitude for point in points]),
        "altitude": pl.Series(np.where(grounded, np.nan, altitude), nan_to_null=True),
        "groundspeed": _floats([point.groundspeed for point in points]),
        "track": _floats([point.track for point in points]),
        "vertical_rate": _floats([point.vertical_rate for point in points]),
        "onground": pl.Series(grounded).scatter(np.flatnonzero(np.isnan(altitude)), None),
        "squawk": details["squawk"],
        "icao24": of_aircraft([trace.icao.lower() for trace in traces]),
        "callsign": details["callsign"],
        "typecode": of_aircraft([_tidy(trace.typecode) for trace in traces]),
        "registration": of_aircraft([_tidy(trace.registration) for trace in traces]),
        "selected_altitude": details["selected_altitude"],
        "selected_heading": details["selected_heading"],
    }
    return pl.DataFrame([values.rename(name) for name, values in columns.items()])


def _details(points: list[_Point], new_leg: Array) -> dict[str, pl.Series]:
    """What only some points report, carried forward within a leg."""
    rows = np.array([row for row, point in enumerate(points) if point.detail is not None], np.int64)
    details = [point.detail for point in points if point.detail is not None]

    def latest_of(given: Array) -> Array:
        """For each point, the number from 1 of the latest of these details in its leg, or 0."""
        number, marked = np.zeros(len(points), np.uint32), new_leg.copy()
        number[rows[given]], marked[rows[given]] = given + 1, True
        return number.take(latest(marked))

    def identity(texts: list[str | None]) -> pl.Series:
        tidy = {text: _tidy(text) for text in set(texts)}
        values = [None, *map(tidy.get, texts)]
        given = np.flatnonzero(np.fromiter(map(bool, values), bool)) - 1
        return pl.Series(values, dtype=pl.String)[latest_of(given)]

    # A detail object is the whole state, so a setting that it lacks has expired.
    newest = latest_of(np.arange(len(rows)))

    def setting(values: list[float | None]) -> pl.Series:
        return _floats([None, *values])[newest]

    return {
        "callsign": identity([detail.flight for detail in details]),
        "squawk": identity([detail.squawk for detail in details]),
        "selected_altitude": setting(
            [d.nav_altitude_fms if d.nav_altitude_mcp is None else d.nav_altitude_mcp for d in details]
        ),
        "selected_heading": setting([detail.nav_heading for detail in details]),
    }


def _tidy(text: str | None) -> str | None:
    return (text and text.strip(" @\0").upper()) or None


def _floats(values: Sequence[object]) -> pl.Series:
    return pl.Series(values, dtype=pl.Float64)


def _numbers(values: Sequence[object]) -> Array:
    return _floats(values).to_numpy()
