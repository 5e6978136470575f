"""Numbers, however a person or a spreadsheet wrote them."""

import logging

import polars as pl

from foretrack.errors import InputError

log = logging.getLogger(__name__)

BLANKS = ["", "-", "--", "?", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "\\n"]
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# How a number looks under each decimal mark.
_WRITTEN_WITH = {
    ".": r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?([eE][-+]?\d+)?$",
    ",": r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?$",
}


def parse_numbers(values: pl.Series, where: str = "") -> pl.Series:
    """Floats, with null for what is blank, infinite or not a number.

    Text that is no number is named in a warning that begins with ``where``, or in an error if that is all
    there is. So is a comma that may mark either decimals or thousands.
    """
    if values.dtype.is_numeric() or values.dtype == pl.Null:
        numbers = values.cast(pl.Float64)
    else:
        text = as_text(values)
        numbers = text.cast(pl.Float64, strict=False)
        if numbers.null_count() > text.null_count():
            numbers = _from_prose(text)
            report_unread(text, numbers, "a number", where)
    finite = numbers.is_finite()
    return numbers if finite.all() else numbers.set(~finite.fill_null(True), None)


def as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested() or values.dtype == pl.Object:
        raise InputError(f"the column {values.name!r} holds lists or objects, not single values")
    return values.cast(pl.String)


def report_unread(text: pl.Series, parsed: pl.Series, kind: str, where: str) -> None:
    """Tell the user of the text that was neither blank nor understood."""
    failed = (parsed.is_null() & text.is_not_null()).arg_true()
    failed = failed.filter(~text[failed].str.strip_chars().str.to_lowercase().is_in(BLANKS))
    if failed.is_empty():
        return
    problem = f"column {text.name!r}, row {failed[0] + 1:,}: {text[failed[0]][:60]!r} is not {kind}"
    if parsed.null_count() == len(parsed):
        raise InputError(problem)
    others = f", nor are {len(failed) - 1:,} more values" if len(failed) > 1 else ""
    log.warning("%s%s%s; read as unknown", f"{where}: " if where else "", problem, others)


def without_thousands(values: pl.Series) -> pl.Series:
    """For a column of whole numbers, where 1.150 and 1,150 can mean only one thing."""
    if values.dtype != pl.String:
        return values
    return values.str.replace(r"^(-?[1-9]\d{0,2})[.,](\d{3})$", "${1}${2}")


def with_plain_numbers(table: pl.DataFrame) -> pl.DataFrame:
    """Rewrite 1.234,5 and 1,234.5 as 1234.5, where a table of text shows which decimal mark it uses."""
    if not any(column.str.contains(",", literal=True).any() for column in table):
        return table
    sample = table.gather_every(table.height // 2000 + 1)
    # No latitude reaches a thousand, so any mark in one is decimal. A fourth digit makes that plain.
    latitudes = sample.select(pl.col(r"^(?i)lat(itude)?([\W_].*)?$") + "0")
    mark = _decimal_mark(pl.concat([_tidy(column).alias("") for column in (*sample, *latitudes)]))
    return table if mark is None else pl.DataFrame([_plain(column, mark) for column in table])


def _from_prose(text: pl.Series) -> pl.Series:
    text = _tidy(text)
    mark = _decimal_mark(text)
    doubtful = (text.str.contains(_AMBIGUOUS) & text.str.contains(",", literal=True)).arg_true()
    if mark is None and len(doubtful):
        raise InputError(
            f"column {text.name!r}, row {doubtful[0] + 1:,}: the comma in {text[doubtful[0]]!r} may mark "
            "decimals or thousands; save the file with decimal points and no thousands separators"
        )
    marks = [mark] if mark else [".", ","]
    readings = [_plain(text, mark).cast(pl.Float64, strict=False) for mark in marks]
    return pl.select(pl.coalesce(readings)).to_series()


def _tidy(text: pl.Series) -> pl.Series:
    """Drop spaces and degree signs, and spell each kind of negative with a leading hyphen."""
    return (
        text.str.normalize("NFKC")
        .str.replace_all(r"[\s'\u2019](\d{3})\b", "${1}")
        .str.strip_chars(" \t\0°")
        .str.replace(r"^[\u2212\u2013]", "-")
        .str.replace(r"^\(([\d.,]+)\)$|^([\d.,]+)[° ]*[-SW]$|^[SW] ?([\d.,]+)$", "-${1}${2}${3}")
        .str.replace(r"^([\d.,]+)[° ]*[NE]$|^[NE] ?(\d+[.,]\d+)$", "${1}${2}")
    )


def _decimal_mark(text: pl.Series) -> str | None:
    """The mark that these numbers need, unless they fit both or disagree."""
    point, comma = (text.str.contains(pattern) for pattern in _WRITTEN_WITH.values())
    needs_point, needs_comma = (point & ~comma).any(), (comma & ~point).any()
    return None if needs_point == needs_comma else "." if needs_point else ","


def _plain(text: pl.Series, mark: str) -> pl.Series:
    if mark == "." and not text.str.contains(",", literal=True).any():
        return text
    tidy = _tidy(text)
    plain = tidy.str.replace_all("," if mark == "." else ".", "", literal=True).str.replace(",", ".")
    return plain.zip_with(tidy.str.contains(_WRITTEN_WITH[mark]) & tidy.str.contains("[.,]"), text)
