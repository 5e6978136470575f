"""Times, in any common spelling."""

import logging
import re

import polars as pl

from foretrack.errors import InputError
from foretrack.readers.numbers import as_text, report_unread
from foretrack.readers.options import DEFAULTS, FACTORS, ReadOptions
from foretrack.tracks.schema import TIME

log = logging.getLogger(__name__)

# Numbers from 1973 to 2100. In that span, size alone tells seconds from their thousandths.
EPOCH_RANGE_S = (100_000_000, 4_102_444_800)
_EXCEL_EPOCH_S = -25569 * 86400
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_SPELLED = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>[0-9]{1,4}|[a-z]{3,9})(?<mark>[-/. ])(?<b>[0-9]{1,2}|[a-z]{3,9})[-/., ]{1,2}(?<c>[0-9]{1,4})"
    r"(?:[t_, ]+(?<hour>[0-9]{1,2})[:.](?<minute>[0-9]{2})(?:[:.](?<second>[0-9]{2}))?"
    r"(?<early_z>z)?(?:[.,](?<fraction>[0-9]+))? ?(?<half>[ap]m)?)?"
    r" ?(?<utc>z|utc|gmt)? ?(?:(?<sign>[-+])(?<hours>[0-9]{1,2}):?(?<minutes>[0-9]{2})?)?$"
)
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)[t _]?(\d\d)(\d\d)(\d\d)"


def parse_times(
    values: pl.Series, options: ReadOptions = DEFAULTS, where: str = "", unit: str | None = None
) -> pl.Series:
    """UTC times from datetimes, epoch numbers or text, with null for what is no time.

    The options give the zone of times that state none, and the order of day and month. Text that is no
    time is reported as in ``parse_numbers``.
    """
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return values if values.dtype == TIME else values.dt.convert_time_zone("UTC").cast(TIME)
    if values.dtype in (pl.Datetime, pl.Date, pl.Null):
        return _in_zone(values.cast(pl.Datetime("us")), options)
    if values.dtype.is_numeric():
        return _from_numbers(values, options, unit)
    text = as_text(values)
    # The first rows choose a quick way for all. Only the rows that it leaves take the slow one.
    sample = text.drop_nulls().head(9)
    is_numeric = 2 * sample.str.contains(r"^\s*[-+]?[\d.]+([eE][-+]?\d+)?\s*$").sum() > len(sample)
    if is_numeric:
        times = _from_numbers(text.str.strip_chars().cast(pl.Float64, strict=False), options, unit)
    else:
        times = _from_iso(text, sample[0] if len(sample) else "", options)
    if len(left := (times.is_null() & text.is_not_null()).arg_true()):
        times = times.scatter(left, _from_spelled(text[left], options))
    report_unread(text, times, "a date and time", where)
    return times


def from_epoch(seconds: pl.Expr) -> pl.Expr:
    return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(TIME)


def _from_numbers(values: pl.Series, options: ReadOptions, unit: str | None) -> pl.Series:
    low, high = EPOCH_RANGE_S
    values = values.cast(pl.Int64 if values.dtype.is_integer() else pl.Float64, strict=False)
    number = pl.first()
    if values.is_between(low, high).all() and unit in (None, "s"):
        micros = number * 1_000_000 if values.dtype.is_integer() else (number * 1e6).round()
        return values.to_frame().select(micros.cast(pl.Int64).cast(TIME)).to_series()
    table = values.cast(pl.Float64).fill_nan(None).to_frame()
    if unit == "excel":
        wall = from_epoch((number * 86400 + _EXCEL_EPOCH_S).round(3).clip(0, high)).dt.replace_time_zone(None)
        return _in_zone(table.select(pl.when(number > 25569).then(wall)).to_series(), options)
    if table.select((number < low).all() & number.is_not_null().any()).item():
        lack = (
            f"the column {values.name!r} holds numbers such as {values.drop_nulls()[0]}, which are not epoch "
            "times. For spreadsheet days use --unit timestamp=excel. For seconds into a recording"
        )
        candidates = [number * FACTORS["timestamp"][unit or "s"] + options.start_s(lack)]
    else:
        per_second = [round(1 / FACTORS["timestamp"][unit])] if unit else [1, 10**3, 10**6, 10**9]
        candidates = [number / count for count in per_second]
    seconds = pl.coalesce(pl.when(each.is_between(low, high)).then(each) for each in candidates)
    times = table.select(from_epoch(seconds).alias(values.name)).to_series()
    if times.null_count() == len(times) and values.is_between(1.9e13, 2.1e13).any():
        return _from_spelled(values.cast(pl.Int64, strict=False).cast(pl.String), options)
    return times


def _from_iso(text: pl.Series, first: str, options: ReadOptions) -> pl.Series:
    """All that are spelled like the first, if that is ISO 8601."""
    if not re.match(r"\d{4}[-/]", first):
        return text.clear(len(text)).cast(TIME)
    layout = (
        first[4].join(["%Y", "%m", "%d"])
        + ("T" if "T" in first[10:11] else " ")
        + "%H:%M:%S"
        + "%.f" * ("." in first)
    )
    zone = "Z" if first.endswith("Z") else "%:z" if first[-6:-5] in ("+", "-") else ""
    times = text.str.to_datetime(layout + zone, time_unit="us", strict=False, cache=False)
    return times.dt.replace_time_zone("UTC") if zone else _in_zone(times, options)


def _from_spelled(text: pl.Series, options: ReadOptions) -> pl.Series:
    tidy = text.str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
    tidy = tidy.str.replace(_COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}")
    parts = tidy.str.extract_groups(_SPELLED).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False)

    def month_named(name: str) -> pl.Expr:
        return pl.col(name).str.head(3).replace_strict(_MONTHS, range(1, 13), default=None)

    a, b, c = number("a"), number("b"), number("c")
    year_first = a > 31
    in_doubt = ~year_first & b.is_not_null() & (pl.col("mark") != ".")
    order = options.date_order or _date_order(
        parts.select(a, b, text=text).filter(parts.select(in_doubt)["a"])
    )
    month_first = a.is_null() | (in_doubt & (order == "mdy"))
    year = pl.when(year_first).then(a).otherwise(c)
    date = pl.format(
        "{}-{}-{}",
        pl.when(year < 70).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year),
        pl.when(month_first)
        .then(pl.coalesce(a, month_named("a")))
        .otherwise(pl.coalesce(b, month_named("b"))),
        pl.when(year_first).then(c).when(month_first).then(b).otherwise(a),
    ).str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    hour, minute, second = (number(name).fill_null(0) for name in ("hour", "minute", "second"))
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * (pl.col("half") == "pm"))
    ahead = (number("hours") * 60 + number("minutes").fill_null(0)) * (1 - 2 * (pl.col("sign") == "-"))
    clock = pl.duration(
        seconds=hour * 3600 + (minute - ahead.fill_null(0)) * 60 + second,
        microseconds=pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0),
    )
    wall, zoned = parts.select(
        wall=pl.when((hour < 24) & (minute < 60) & (second <= 60)).then(date + clock),
        zoned=pl.coalesce("early_z", "utc", "sign").is_not_null(),
    )
    local = _in_zone(wall.set(zoned, None), options)
    return wall.dt.replace_time_zone("UTC").zip_with(zoned, local).alias(text.name)


def _date_order(dates: pl.DataFrame) -> str:
    """The only order in which all of these dates exist."""
    day_first, month_first = (dates["a"] > 12).any(), (dates["b"] > 12).any()
    differing = dates.filter(pl.col("a") != pl.col("b"))
    if day_first == month_first and differing.height:
        raise InputError(
            f"the date {differing['text'][0]!r} may have the day or the month first: "
            "say which with --date-order dmy or --date-order mdy"
        )
    return "mdy" if month_first else "dmy"


def _in_zone(wall: pl.Series, options: ReadOptions) -> pl.Series:
    zoned = wall.dt.replace_time_zone(options.timezone or "UTC", ambiguous="null", non_existent="null")
    if lost := zoned.null_count() - wall.null_count():
        log.warning("%s times fall where the clocks of %s change, so are unknown", lost, options.timezone)
    return zoned.dt.convert_time_zone("UTC")
