"""Tables as Parquet, CSV, JSON or GeoJSON files."""

import io
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import orjson
import polars as pl
import polars.selectors as cs

from foretrack.errors import InputError
from foretrack.files import atomic, check_writable
from foretrack.progress import steps, task

TABLE_FORMATS = (".parquet", ".csv", ".json", ".geojson")
_ROWS_AT_ONCE = 200_000
_FORMULA = r"^([=+\-@\t\r])"
_LINES_TO_ITEMS = bytes.maketrans(b"\n", b",")
_ISO_TIME = "%Y-%m-%dT%H:%M:%S%.fZ"


def check_output(path: Path | None, formats: Collection[str] = TABLE_FORMATS) -> None:
    """Refuse an output file before the work is done for it."""
    if path is None:
        return
    if path.suffix.lower() not in formats:
        raise InputError(f"{path}: the extension picks the format, and must be one of {', '.join(formats)}")
    check_writable(path)


def write_table(table: pl.DataFrame, path: Path, lines: Sequence[str] = ()) -> None:
    check_output(path)
    with task(f"Writing {path.name}"), atomic(path) as partial, partial.open("wb") as file:
        encode_table(table, path.suffix.lower(), file, lines)


def encode_table(table: pl.DataFrame, suffix: str, file: BinaryIO, lines: Sequence[str] = ()) -> None:
    """In GeoJSON, rows that agree in the columns ``lines`` form one line. Without any, each row is a point."""
    writers: dict[str, Callable[[], object]] = {
        ".parquet": lambda: table.write_parquet(file),
        ".csv": lambda: _write_csv(table, file),
        ".json": lambda: _write_records(table, file),
        ".geojson": lambda: file.write(orjson.dumps(_geojson(iso_times(table), lines))),
    }
    writers[suffix]()


def write_json(document: object, path: Path) -> None:
    with atomic(path) as partial:
        partial.write_bytes(orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY))


def rounded(table: pl.DataFrame) -> pl.DataFrame:
    """Figures for reading: whole feet and seconds, and three decimals otherwise."""
    return table.with_columns(cs.float().round(3)).with_columns(
        (cs.float() & cs.ends_with("_ft", "_s")).round(0)
    )


def _parts(table: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Polars does not heed Ctrl-C while it writes text."""
    return steps(table.iter_slices(_ROWS_AT_ONCE), -(-table.height // _ROWS_AT_ONCE))


def _write_csv(table: pl.DataFrame, file: BinaryIO) -> None:
    _inert(table.clear()).write_csv(file)
    for part in _parts(table):
        _inert(part).write_csv(file, include_header=False, datetime_format=_ISO_TIME)


def _write_records(table: pl.DataFrame, file: BinaryIO) -> None:
    file.write(b"[")
    for number, part in enumerate(_parts(table)):
        # Unlike its JSON writer, Polars' writer of lines uses every core.
        iso_times(part).write_ndjson(lines := io.BytesIO())
        file.write(b"," * (number > 0))
        file.write(memoryview(lines.getvalue().translate(_LINES_TO_ITEMS))[:-1])
    file.write(b"]")


def _inert(table: pl.DataFrame) -> pl.DataFrame:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    text = cs.string(include_categorical=True) | cs.enum()
    table = table.with_columns(text.cast(pl.String).str.replace(_FORMULA, "'${1}"))
    return table.rename(lambda name: re.sub(_FORMULA, r"'\1", name))


def iso_times(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(cs.datetime().dt.strftime(_ISO_TIME))


def _geojson(table: pl.DataFrame, lines: Sequence[str]) -> dict[str, Any]:
    if not {"latitude", "longitude"} <= set(table.columns):
        raise InputError("this table has no positions, so it cannot be GeoJSON; write .csv or .parquet")
    table = table.with_columns(_points=pl.concat_list("longitude", "latitude")).drop("latitude", "longitude")
    if lines:
        table = table.group_by(lines, maintain_order=True).agg(pl.all())
    features = []
    for properties in table.iter_rows(named=True):
        points = properties.pop("_points")
        geometry = _line(points) if lines else {"type": "Point", "coordinates": points}
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    return {"type": "FeatureCollection", "features": features}


def _line(points: list[list[float]]) -> dict[str, Any]:
    """Cut at 180°, as RFC 7946 asks, so that maps do not draw the line the long way round."""
    if len(points) == 1:
        return {"type": "Point", "coordinates": points[0]}
    parts = [[points[0]]]
    for longitude, latitude in points[1:]:
        last_longitude, last_latitude = parts[-1][-1]
        if abs(longitude - last_longitude) > 180:
            edge = 180.0 if last_longitude > 0 else -180.0
            share = (edge - last_longitude) / (longitude + 2 * edge - last_longitude or 1)
            crossing = last_latitude + share * (latitude - last_latitude)
            parts[-1].append([edge, crossing])
            parts.append([[-edge, crossing]])
        parts[-1].append([longitude, latitude])
    if len(parts) == 1:
        return {"type": "LineString", "coordinates": parts[0]}
    return {"type": "MultiLineString", "coordinates": parts}
