"""The last step of every reader: columns of any type become a valid track table."""

import logging
import re
from collections.abc import Callable
from datetime import UTC, datetime

import polars as pl

from foretrack.readers.numbers import BLANKS, as_text, parse_numbers, report_unread
from foretrack.readers.reading import Reading
from foretrack.readers.times import parse_times
from foretrack.tracks.schema import COLUMNS, IDENTIFIERS, REQUIRED, column

log = logging.getLogger(__name__)

NO_POSITION = "rows without a position"
NO_TIME = "rows without a time"
REPEATS = "repeats of a position already read"
UNNAMED = "flight"
TIME_RANGE = (datetime(1900, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC))
# readsb rounds a position's age, so two polls can time one fix a tenth of a second apart.
SAME_FIX_MS = 150
_ADDRESS = r"^~?[0-9a-f]{6}$"
_FLAGS = dict.fromkeys(["true", "t", "yes", "y", "1", "-1", "1.0", "ground"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "0", "0.0", "air", "airborne"], False
)


def conform(table: pl.DataFrame, name: str = UNNAMED, where: str = "") -> Reading:
    """Type the columns that have the track table's names and units, and drop rows with no time or position.

    Rows that nothing identifies get ``name`` as their ``flight_id``.
    """
    if table.schema.get("altitude") == pl.String:
        table = _with_ground_flag(table)
    wanted = [each for each in COLUMNS if each in table.columns or each in REQUIRED]
    reading = Reading(pl.DataFrame([typed(column(table, each), where) for each in wanted]))
    latitude, longitude = reading.tracks["latitude"], reading.tracks["longitude"]
    if not (_all_within(latitude, 90) and _all_within(longitude, 180)):
        reading = _with_valid_positions(reading)
    is_timed = reading.tracks["timestamp"].is_between(*TIME_RANGE).fill_null(False)
    reading = reading.without(~is_timed, NO_TIME)
    tracks = reading.tracks
    identifiers = [each for each in IDENTIFIERS if each in tracks.columns]
    if all(tracks[each].has_nulls() for each in identifiers):
        unnamed = pl.all_horizontal(pl.col(identifiers).is_null()) if identifiers else pl.lit(True)
        flight_id = pl.when(unnamed).then(pl.lit(name)).otherwise(column(tracks, "flight_id"))
        tracks = tracks.select(flight_id.alias("flight_id"), pl.exclude("flight_id"))
    return reading.with_tracks(tracks)


def without_repeats(reading: Reading) -> Reading:
    """Keep the first report of each fix, where a source reports a fix until it has a newer one."""
    aircraft = pl.coalesce(name for name in IDENTIFIERS if name in reading.tracks.columns)
    is_repeat = ~pl.struct(
        aircraft.alias("aircraft"), "timestamp", "latitude", "longitude"
    ).is_first_distinct()
    if reading.polled:
        step = pl.col("timestamp").dt.epoch("ms").diff().abs()
        unmoved = (pl.col("latitude").diff() == 0) & (pl.col("longitude").diff() == 0)
        is_repeat |= (unmoved & (step <= SAME_FIX_MS)).over(aircraft)
    return reading.without(is_repeat, REPEATS)


def source_flight_id(tracks: pl.DataFrame) -> pl.Expr:
    """``flight_id``, but for the names that Foretrack made from an aircraft and a time."""
    aircraft = pl.coalesce(column(tracks, name) for name in IDENTIFIERS[1:])
    is_made = pl.col("flight_id").str.extract(r"^(.*)-\d{8}T\d{6}$") == aircraft
    return pl.when(~is_made.fill_null(False)).then("flight_id")


def typed(values: pl.Series, where: str = "") -> pl.Series:
    """A column of the track table, in its type and spelling."""
    dtype = COLUMNS[values.name]
    if dtype == pl.Float64:
        return parse_numbers(values, where)
    if dtype == pl.String:
        return _respelled(values, _SPELLERS.get(values.name, pl.Series.clone))
    if dtype == pl.Boolean:
        return parse_flags(values, where)
    return parse_times(values, where=where)


def _all_within(values: pl.Series, limit: float) -> bool:
    return not values.has_nulls() and values.is_between(-limit, limit).all()


def _with_valid_positions(reading: Reading) -> Reading:
    latitude, longitude = pl.col("latitude"), pl.col("longitude")
    reading = reading.without(latitude.is_null() | longitude.is_null(), NO_POSITION)
    impossible = (latitude.abs() > 90) | ~longitude.is_between(-180, 360)
    reading = reading.without(impossible, "rows with an impossible position")
    return reading.with_tracks(reading.tracks.with_columns(longitude - 360 * (longitude > 180)))


def _with_ground_flag(table: pl.DataFrame) -> pl.DataFrame:
    """readsb writes the word ``ground`` in place of an altitude."""
    grounded = table["altitude"].is_in(["ground", "Ground", "GROUND", "GND", "gnd"]).fill_null(False)
    if not grounded.any():
        return table
    told = pl.when(grounded | table["altitude"].is_not_null()).then(grounded)
    return table.with_columns(
        table["altitude"].set(grounded, None), onground=pl.coalesce(typed(column(table, "onground")), told)
    )


def parse_flags(values: pl.Series, where: str = "") -> pl.Series:
    if values.dtype == pl.Boolean:
        return values
    text = as_text(values)
    flags = text.str.strip_chars().str.to_lowercase().replace_strict(_FLAGS, default=None).cast(pl.Boolean)
    report_unread(text, flags, "true or false", where)
    return flags


def _respelled(values: pl.Series, respell: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Tidy each distinct value once, which is far quicker than each row."""
    if values.dtype.is_float() or values.dtype.is_decimal():
        text = values.cast(pl.Float64).fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    else:
        text = as_text(values)
    distinct = text.filter(text.ne_missing(text.shift())).unique().drop_nulls()
    tidy = distinct.str.strip_chars(" \0\u00a0")
    tidy = respell(tidy.set(tidy.str.to_lowercase().is_in(BLANKS), None))
    return text if tidy.equals(distinct) else text.replace_strict(distinct, tidy, default=None)


def _whole(text: pl.Series) -> pl.Series:
    return text.str.replace(r"^(\d+)\.0$", "${1}")


def _squawks(text: pl.Series) -> pl.Series:
    """Flightradar24 and spreadsheets drop leading zeros, and write a lone 0 for no code."""
    text = _whole(text)
    return text.str.zfill(4).set((~text.str.contains("^[0-7]{1,4}$") | (text == "0")).fill_null(False), None)


def _addresses(text: pl.Series) -> pl.Series:
    text = _whole(text.str.to_lowercase()).str.strip_prefix("0x")
    text = text.str.zfill(6).zip_with(text.str.contains("^[0-9a-f]+$").fill_null(False), text)
    mangled = text.filter(~text.str.contains(_ADDRESS) & text.str.contains(r"^\d[\d.]{0,120}(e\+?\d\d?)?$"))
    return (
        text.replace({each: _address_before_spreadsheet(each) for each in mangled}) if len(mangled) else text
    )


def _address_before_spreadsheet(number: str) -> str:
    """A spreadsheet takes 4408E8 for 4.408e11. Undo that where only one address gives the number."""
    match = re.fullmatch(r"(\d+)(?:\.(\d+))?(?:e\+?(\d+))?", number)
    if not match:
        return number
    whole, decimals, exponent = match[1], match[2] or "", int(match[3] or 0)
    digits = (whole + decimals).strip("0")
    power = len(whole.lstrip("0")) + exponent - len(digits)
    candidates = [
        f"{(digits + '0' * zeros).zfill(size)}e{power - zeros:0{5 - size}}"
        for size in range(max(len(digits), 1), 5)
        for zeros in range(size - len(digits) + 1)
        if 0 <= power - zeros < 10 ** (5 - size)
    ]
    if len(candidates) > 1:
        log.warning("a spreadsheet turned an address into %s; it is kept so, as several would fit", number)
    return candidates[0] if len(candidates) == 1 else number


_SPELLERS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "flight_id": _whole,
    "squawk": _squawks,
    "icao24": _addresses,
    **dict.fromkeys(
        ("callsign", "typecode", "registration", "origin", "destination"),
        lambda text: text.str.to_uppercase(),
    ),
}
