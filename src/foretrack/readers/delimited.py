"""CSV as people save it: any separator, a title above the header, units below it, empty rows."""

import csv
import logging
import re
from collections import Counter

import polars as pl

from foretrack.errors import InputError
from foretrack.readers.content import UnrelatedFileError
from foretrack.readers.numbers import with_plain_numbers
from foretrack.readers.options import FACTORS, unit_named

log = logging.getLogger(__name__)

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 50
MOST_COLUMNS = 2000
_HEAD_BYTES = 2**17
_MOST_MISSING_CELLS = 10_000_000
_SURPLUS = "surplus fields"


def parse_delimited(data: bytes, where: str = "") -> pl.DataFrame:
    """A table of text, under the file's own headers."""
    if b"\0" in data[:64].partition(b"\n")[0]:
        raise UnrelatedFileError("is not in a format that Foretrack reads (text must be saved as UTF-8)")
    data = with_line_feeds(data)
    lines = data[:_HEAD_BYTES].split(b"\n")[:HEADER_WITHIN_LINES]
    separator = max(SEPARATORS, key=lambda each: _fit([_cells(line, each) for line in lines]))
    rows = [_cells(line, separator) for line in lines]
    at = max(range(len(rows)), key=lambda index: _likeness_to_header(rows[index]))
    header = rows[at]
    if len(header) > MOST_COLUMNS:
        raise InputError(f"has over {MOST_COLUMNS:,} columns")
    if at + 1 < len(rows) and (with_units := _with_units(header, rows[at + 1])):
        header, at = with_units, at + 1
    last_line = data[max(data.rfind(b"\n") + 1, sum(len(line) + 1 for line in lines[: at + 1])) :]
    if last_line.strip() and len(_cells(last_line[:_HEAD_BYTES], separator)) < len(header):
        log.warning("%s: the last line is incomplete, and was left out", where)
        data = data[: -len(last_line)]
    table = split_fields(data, separator, len(header), skip_lines=at + 1)
    # Flightradar24's granular export is alone in adding unnamed fields on purpose.
    overlong = table[_SURPLUS].is_not_null().arg_true()
    if len(overlong) and "no_position" not in header:
        kind = InputError if len(header) > 2 else UnrelatedFileError
        if len(header) == 1 and at + overlong[0] + 2 > HEADER_WITHIN_LINES:
            raise kind(f"has no header in its first {HEADER_WITHIN_LINES} lines")
        raise kind(
            f"line {at + overlong[0] + 2:,} has more fields than the {len(header)} of the header; "
            f"a value that holds {separator!r} needs quotes"
        )
    table = table.drop(_SURPLUS).filter(pl.any_horizontal(pl.all().is_not_null()))
    # Polars takes a name such as * or ^a$ for a pattern.
    table.columns = distinct_names([name.lstrip("^*") for name in header])
    if separator != "," or b'"' in data:
        table = with_plain_numbers(table)
    if b"'" in data:
        table = table.with_columns(pl.all().str.replace(r"^'([=+\-@\t\r])", "${1}"))
    # Files that were joined end to end repeat their header.
    return table.filter(
        ~pl.all_horizontal(pl.nth(index).eq_missing(name) for index, name in enumerate(header[:3]))
    )


def with_line_feeds(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def distinct_names(names: list[str]) -> list[str]:
    """Number the later uses of a name, and the columns that have none."""
    distinct: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        while not name or name in distinct:
            name = f"{name or 'column'}_{position}"
        distinct[name] = None
    return list(distinct)


def split_fields(data: bytes, separator: str, width: int, skip_lines: int = 0) -> pl.DataFrame:
    """The fields of each line as text, and in a last column the first that is past the width."""
    names = [*map(str, range(width)), _SURPLUS]
    # Each cell takes memory, even where a short line leaves it out.
    if data.count(b"\n") * width > len(data) + _MOST_MISSING_CELLS:
        raise InputError(f"most of its lines have far fewer than the {width:,} fields that they should")
    if f'{separator} "'.encode() in data[:_HEAD_BYTES]:
        data = data.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
    try:
        table = pl.read_csv(
            data,
            has_header=False,
            skip_lines=skip_lines,
            schema=dict.fromkeys(names, pl.String),
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
            separator=separator,
            truncate_ragged_lines=True,
            encoding="utf8-lossy",
        )
    except pl.exceptions.ComputeError:
        raise InputError("a quotation mark is not closed, or stands inside a value") from None
    if b" " in data or b'"' in data:
        table = table.with_columns(pl.all().str.strip_chars(" ").replace("", None))
    return table


def _cells(line: bytes, separator: str) -> list[str]:
    cells = next(csv.reader([line.decode(errors="replace")], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _fit(rows: list[list[str]]) -> int:
    """High where a row of names is as wide as many other rows."""
    widths = Counter(len(row) for row in rows)
    return max((len(row) - 1) * widths[len(row)] * (1 + 99 * _all_names(row)) for row in rows)


def _all_names(row: list[str]) -> bool:
    return any(row) and not any(re.match(r"[-+]?\d", cell) for cell in row)


def _likeness_to_header(row: list[str]) -> tuple[bool, int]:
    names = len({cell for cell in row if cell[:1] and not re.match(r"[-+]?\d", cell)})
    return names > 1 and _all_names(row), names


def _with_units(header: list[str], row: list[str]) -> list[str] | None:
    """The header with the units that the row below it gives, if it is such a row."""
    cells = [cell.strip("()[] ") for cell in row]
    known = [cell for cell in cells if any(unit_named(column, cell) for column in FACTORS)]
    is_bracketed = any(cells) and all(cell[:1] in ("", "(", "[") for cell in row)
    is_mostly_units = known and _all_names(row) and 2 * len(known) >= sum(map(bool, cells)) - 1
    if not (is_bracketed or is_mostly_units):
        return None
    usual = [next(iter(units)) for units in FACTORS.values()]
    unusual = {cell for cell in known if not any(unit_named(column, cell) in usual for column in FACTORS)}
    cells += [""] * len(header)
    return [
        f"{name} {cell}" if cell in unusual and not name.endswith(f"_{cell}") else name
        for name, cell in zip(header, cells, strict=False)
    ]
