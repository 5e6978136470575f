"""Any table, from Parquet, CSV or JSON files, or from frames."""

import io
import re
from pathlib import Path
from typing import Any

import polars as pl

from foretrack.errors import InputError
from foretrack.readers.content import UnrelatedFileError, head, load, naming
from foretrack.readers.delimited import distinct_names, parse_delimited
from foretrack.readers.documents import is_json, parse_json, to_series, to_table
from foretrack.readers.parquet import PARQUET, checked_extent
from foretrack.readers.sources import Source, expand, is_path, listed

_REFUSED = {
    b"PK\x03\x04": "is a zip file, such as KMZ or XLSX: unpack it, or save it as CSV",
    b"```": "begins with a Markdown code fence: remove the lines of backticks",
    b"//": "begins with a comment, which JSON does not allow: remove it",
}


def read_table(source: Source) -> pl.DataFrame:
    """One table from paths, folders, globs or frames, with headers in lower snake case.

    CSV columns stay text, so that codes keep their zeros. Pass them to ``parse_numbers`` or ``parse_times``.
    """
    parts = listed(source)
    tables = [from_frame(part) for part in parts if not is_path(part)]
    for path in expand([part for part in parts if is_path(part)]):
        with naming(path):
            tables.append(read_parquet(path) if is_parquet(path) else parse_table(load(path), str(path)))
    if not tables:
        raise InputError("no table was given")
    with naming("the tables"):
        return pl.concat(tables, how="diagonal_relaxed")


def is_parquet(path: Path) -> bool:
    return head(path, decompressed=False).startswith(PARQUET)


def read_parquet(path: Path) -> pl.DataFrame:
    # Opened once, since a recording replaces its newest file every few seconds.
    with path.open("rb") as file:
        checked_extent(file)
        return with_plain_headers(pl.read_parquet(file))


def parse_table(data: bytes, where: str = "") -> pl.DataFrame:
    for start, problem in _REFUSED.items():
        if data.startswith(start):
            raise UnrelatedFileError(problem)
    if data.startswith(PARQUET):
        checked_extent(io.BytesIO(data))
        return with_plain_headers(pl.read_parquet(data))
    return with_plain_headers(
        to_table(parse_json(data, where)) if is_json(data) else parse_delimited(data, where)
    )


def from_frame(frame: Any) -> pl.DataFrame:
    """A Polars or pandas frame, or a ``traffic`` Flight or Traffic, which holds one."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return with_plain_headers(frame if isinstance(frame, pl.DataFrame) else frame.collect())
    frame = frame if hasattr(frame, "iloc") else getattr(frame, "data", frame)
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise InputError(f"cannot read a {type(frame).__name__}: give a path, or a Polars or pandas frame")
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame.columns])
    names = distinct_names([str(name) for name in frame.columns])
    return with_plain_headers(
        pl.DataFrame([_from_pandas(frame.iloc[:, at], name) for at, name in enumerate(names)])
    )


def _from_pandas(column: Any, name: str) -> pl.Series:
    if column.dtype.name != "object":
        try:
            return pl.Series(name, column, nan_to_null=True)
        except ImportError:  # pandas does not need PyArrow, but Polars does for most of its types.
            pass
    return to_series(name, column.astype(object).where(column.notna(), None).tolist())


def plain_header(header: str) -> str:
    """``Flight ID``, ``flightId`` and ``flight-id`` all become ``flight_id``."""
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", header)).strip("_").lower()


def with_plain_headers(table: pl.DataFrame) -> pl.DataFrame:
    return table.rename(
        dict(zip(table.columns, distinct_names([*map(plain_header, table.columns)]), strict=True))
    )
