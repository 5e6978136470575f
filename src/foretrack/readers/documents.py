"""JSON and JSON lines, and tables from the values in them."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
import orjson
import polars as pl

from foretrack.errors import InputError
from foretrack.readers.content import UnrelatedFileError
from foretrack.readers.delimited import MOST_COLUMNS

log = logging.getLogger(__name__)

_NOT_FINITE = re.compile(rb"(?<=[:,\[\s])(?:NaN|-?Infinity)(?=\s*[,}\]])")
_MOST_CELLS_PER_VALUE = 100
_BETWEEN_RECORDS = re.compile(rb"\}\s*,\s*\{")
_BYTES_AT_ONCE = 2**20


def is_json(data: bytes) -> bool:
    return re.match(rb'\s*(\{\s*["}]|\[\s*[\[{\]])', data) is not None


def parse_json(data: bytes, where: str = "") -> Any:
    """One document, or a list of the documents on each line. Python's ``NaN`` reads as null."""
    if b"NaN" in data or b"Infinity" in data:
        data = _NOT_FINITE.sub(b"null", data)
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError as error:
        problem = f"line {error.lineno:,}, column {error.colno:,}: not valid JSON ({error.msg})"
    if not re.match(rb"\s*\{[^\r\n]*\},? *[\r\n]", data):
        raise InputError(problem)
    documents, damaged = [], []
    for number, line in enumerate(data.splitlines(), 1):
        try:
            if line := line.strip(b", \t"):
                documents.append(orjson.loads(line))
        except orjson.JSONDecodeError:
            damaged.append(number)
    if len(damaged) > len(documents):
        raise InputError(problem)
    if damaged:
        log.warning("%s: left out %s lines that are not JSON, from line %s", where, len(damaged), damaged[0])
    return documents


def dig(document: Any, *keys: str | int) -> Any:
    """The value under these nested keys, or None where the document has another shape."""
    try:
        for key in keys:
            document = document[key]
    except (KeyError, IndexError, TypeError):
        return None
    return document


def objects(values: Any) -> list[dict[str, Any]]:
    """The objects in a JSON list."""
    return [value for value in values if type(value) is dict] if isinstance(values, list) else []


def to_series(name: str, values: Sequence[Any]) -> pl.Series:
    """A column of the values' common type, or of text where they have none."""
    kinds = set(map(type, values)) - {type(None)}
    try:
        if kinds and kinds <= {int, float}:
            return pl.Series(name, values, pl.Float64 if float in kinds else pl.Int64)
        if len(kinds) <= 1 and all(issubclass(kind, str | bool | datetime) for kind in kinds):
            return pl.Series(name, values)
    except (TypeError, OverflowError):
        pass
    return pl.Series(name, [None if _is_not_single(value) else str(value) for value in values], pl.String)


def _is_not_single(value: Any) -> bool:
    return value is None or isinstance(value, list | dict)


def from_records(records: Sequence[Mapping[Any, Any]], keys: Iterable[Any]) -> pl.DataFrame:
    return pl.DataFrame([to_series(str(key), [record.get(key) for record in records]) for key in keys])


def uniform_records(data: bytes) -> pl.DataFrame | None:
    """A list of flat records with no keys but the first one's, at twice the speed of ``parse_json``."""
    first = re.match(rb"\s*\[\s*(\{[^{}\[\]]{1,10000}\})", data)
    if not first:
        return None
    try:
        keys = {f"field{at}": key for at, key in enumerate(orjson.loads(first[1]))}
        fields: list[Any] = [(field, int | float | str | bool | None, None) for field in keys]
        record: Any = msgspec.defstruct("Record", fields, rename=keys, forbid_unknown_fields=True, gc=False)
        columns: dict[str, list[Any]] = {field: [] for field in keys}
        for part in _shorter_lists(data):
            records = msgspec.json.decode(part, type=list[record])
            _check_shape(len(keys), len(records), len(part))
            for field, values in columns.items():
                values += map(attrgetter(field), records)
    except InputError:
        raise
    except (ValueError, msgspec.DecodeError):
        return None
    return pl.DataFrame([to_series(key, columns.pop(field)) for field, key in keys.items()])


def _shorter_lists(data: bytes) -> Iterator[bytes]:
    """Ctrl-C and other threads wait while JSON is parsed. A cut inside a string leaves a part that is not JSON."""
    start, opening = 0, b""
    while gap := _BETWEEN_RECORDS.search(data, start + _BYTES_AT_ONCE):
        yield b"%b%b}]" % (opening, data[start : gap.start()])
        start, opening = gap.end(), b"[{"
    yield opening + data[start:]


def to_table(document: Any) -> pl.DataFrame:
    """A list of records, bare or under one key, or the layouts that pandas writes."""
    if isinstance(document, dict):
        names, rows = document.get("columns"), document.get("data")
        lists = [value for value in document.values() if objects(value)]
        if isinstance(names, list) and isinstance(rows, list):
            document = [dict(zip(map(str, names), row, strict=False)) for row in rows if type(row) is list]
        elif len(lists) == 1:
            document = lists[0]
        elif document and all(isinstance(value, dict | list) for value in document.values()):
            return _from_columns(document)
        else:
            document = [document]
    records = objects(document)
    if not records:
        raise UnrelatedFileError("holds no records")
    keys = list(records[0])
    keys += sorted(set(chain.from_iterable(records)).difference(keys))
    _check_shape(len(keys), len(records), sum(map(len, records)))
    return from_records(records, keys)


def _from_columns(document: dict[str, Any]) -> pl.DataFrame:
    columns = {name: dict(enumerate(each)) if type(each) is list else each for name, each in document.items()}
    index = dict.fromkeys(chain.from_iterable(columns.values()))
    _check_shape(len(columns), len(index), sum(map(len, columns.values())))
    return pl.DataFrame([to_series(name, list(map(column.get, index))) for name, column in columns.items()])


def _check_shape(columns: int, rows: int, values: int) -> None:
    if columns > MOST_COLUMNS or columns * rows > _MOST_CELLS_PER_VALUE * values:
        raise InputError(f"its records have {columns:,} different keys, too many for a table")
