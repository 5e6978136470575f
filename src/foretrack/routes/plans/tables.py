"""Plans, schedules and forecasts from tables, so6 and SCAT."""

import logging
import re
from dataclasses import replace
from typing import Any

import polars as pl

from foretrack.airspace.columns import Columns
from foretrack.errors import InputError
from foretrack.readers import ReadOptions
from foretrack.readers.conforming import typed
from foretrack.readers.headers import find_columns, some_of
from foretrack.readers.options import FACTORS
from foretrack.routes.flights import FLIGHT_COLUMNS, POINT_COLUMNS, named, with_all
from foretrack.routes.plans.navigation import level_of, speed_of
from foretrack.tracks.airports import airports
from foretrack.tracks.schema import TIME

log = logging.getLogger(__name__)

SEQUENCE = ("sequence", "sequence_number", "seq", "order")
DEPARTURE = (
    "departure_at",
    "departure_time",
    "scheduled_departure",
    "takeoff_at",
    "etd",
    "std",
    "filed_off_block_time",
)
ARRIVAL = (
    "arrival_at",
    "arrival_time",
    "scheduled_arrival",
    "landing_at",
    "eta",
    "sta",
    "filed_arrival_time",
)
SO6_FIELDS = 20
_SO6 = re.compile(rb"\s*\S+ +\S+ +\S+ +\S+ +\d{6} +\d{6} +\d+ +\d+ +\d +\S+ +\d{6} +\d{6} ")


def _for_dialect(given: Columns) -> Columns:
    """The R&D Archive writes the day first."""
    is_archive = given.has("ectrl_id") and not given.options.date_order
    return replace(given, options=replace(given.options, date_order="dmy")) if is_archive else given


def points_of(given: Columns, name: str) -> pl.DataFrame:
    """The points of plans, each flight's together and in order. ``name`` is the id where there is none."""
    given = _for_dialect(given)
    found = find_columns(given.table.columns, given.options)
    if not {"latitude", "longitude"} <= found.keys():
        raise InputError(
            f"{given.where}: has no latitude and longitude; its columns are {some_of(given.table.columns)}"
        )
    identifier = next((found[each].header for each in ("flight_id", "callsign") if each in found), None)
    columns = {
        "flight_id": given.text(identifier, required=False)
        if identifier
        else pl.Series([name] * given.table.height, dtype=pl.String)
    }
    for source in ("latitude", "longitude", "altitude", "groundspeed"):
        if each := found.get(source):
            # A plan's own ``speed`` column is in knots, as in the table of flights.
            if each.needs_unit and each.header != "speed":
                raise InputError(
                    f"{given.where}: give the unit of {each.header!r}, as in --unit {source}=..."
                )
            factor = FACTORS[source].get(each.unit or "", 1)
            columns[source.removeprefix("ground")] = given.numbers(each.header, required=False) * factor
    if "timestamp" in found:
        columns["timestamp"] = given.times(found["timestamp"].header, required=False)
    extra = {
        "alternative": given.numbers("alternative", required=False).fill_null(0),
        "probability": given.numbers("probability", required=False).fill_null(1),
        "sequence": given.numbers(*SEQUENCE, required=False),
    }
    points = with_all(pl.DataFrame(columns), POINT_COLUMNS).with_columns(**extra)
    is_valid = (pl.col("latitude").abs() <= 90) & pl.col("longitude").is_between(-180, 360)
    usable = points.select((is_valid & pl.col("flight_id").is_not_null()).fill_null(False)).to_series()
    if not usable.all():
        rows = [f"{row + 1} ({points['flight_id'][row]})" for row in (~usable).arg_true().head(6)]
        log.warning(
            "%s: left out %d points with no id or no valid position, in rows %s",
            given.where,
            (~usable).sum(),
            ", ".join(rows),
        )
        points = points.filter(usable)
    return in_order(points, given.where)


def in_order(points: pl.DataFrame, where: str) -> pl.DataFrame:
    """By flight as they first appear, then by sequence or, without one, by time."""
    ids = points["flight_id"]
    runs = ids.rle().struct.field("value")
    first_run = pl.col("index").min().over("value")
    flight = runs.to_frame().with_row_index().select(first_run).to_series()[ids.rle_id()].alias("flight")
    keys = [name for name in ("alternative", "sequence", "timestamp") if not points[name].has_nulls()][:2]
    order = points.select(pl.arg_sort_by(flight, *keys, maintain_order=True)).to_series()
    points = points if order.is_sorted() else points[order]
    same = [
        pl.col(name) == pl.col(name).shift()
        for name in ("flight_id", "alternative", "sequence", "latitude", "longitude")
    ]
    torn = points.filter(*same[:3], ~(same[3] & same[4]))["flight_id"].unique(maintain_order=True)
    if len(torn):
        raise InputError(
            f"{where}: two points of a plan have one sequence number, in {named(torn)}; "
            "give each plan its own flight_id"
        )
    return points


def details_of(given: Columns) -> pl.DataFrame:
    """One row a flight. ``scheduled_at_sfo``, for any airport code, is the departure or the arrival there."""
    given = _for_dialect(given)
    found = find_columns(given.table.columns, replace(given.options, columns={}))
    texts = [name for name in ("flight_id", "callsign", "typecode", "origin", "destination") if name in found]
    columns: dict[str, pl.Series] = {
        name: typed(given.text(found[name].header, required=False).alias(name)) for name in texts
    }
    columns |= {
        "departure_at": given.times(*DEPARTURE, required=False),
        "arrival_at": given.times(*ARRIVAL, required=False),
        "requested_level": given.numbers("requested_level", "requested_fl", "rfl", required=False),
        "entry_level": given.numbers("entry_level", "nfl", required=False),
        "exit_level": given.numbers("exit_level", "xfl", required=False),
        "speed": given.numbers("speed", "cruise_speed", required=False),
        "weight": given.numbers("weight", required=False),
    }
    details = with_all(pl.DataFrame(columns), FLIGHT_COLUMNS)
    for name in ("requested_level", "entry_level", "exit_level"):
        if len(wrong := (~details[name].is_between(0, 999)).arg_true()):
            raise InputError(f"{given.where}, row {wrong[0] + 1}: {name} must be a flight level, such as 350")
    for header in given.table.columns:
        if (at := re.fullmatch(r"scheduled_at_(\w{3,4})", header)) and (
            airport := airports().find(pl.Series([at[1]]))[0]
        ) >= 0:
            times = given.times(header, required=False)
            details = details.with_columns(
                pl.coalesce(clock, pl.when(pl.Series(airports().find(details[end]) == airport)).then(times))
                for clock, end in (("departure_at", "origin"), ("arrival_at", "destination"))
            )
    return details


def with_made_ids(details: pl.DataFrame) -> pl.DataFrame:
    """A schedule without ids names its flights by callsign, or row, and time."""
    row = pl.format("row{}", pl.int_range(1, pl.len() + 1))
    clock = pl.coalesce("departure_at", "arrival_at").dt.strftime("%Y%m%dT%H%M")
    made = pl.concat_str(pl.coalesce("callsign", row), clock, separator="-", ignore_nulls=True)
    made = pl.when(made.is_duplicated()).then(pl.format("{}-{}", made, row)).otherwise(made)
    return details.with_columns(flight_id=pl.coalesce("flight_id", made))


def forecasts_of(given: Columns) -> pl.DataFrame:
    required = ("horizon", "latitude", "longitude")
    numbers = (*required, "altitude", "radius_90", "altitude_low", "altitude_high")
    return pl.DataFrame(
        [
            given.text("flight_id"),
            given.times("issued_at"),
            *(given.numbers(name, required=name in required) for name in numbers),
        ]
    )


def is_so6(start: bytes) -> bool:
    return bool(_SO6.match(start))


def from_so6(text: str, where: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Segments as points. Coordinates are in minutes of arc."""
    words = pl.Series("words", text.splitlines()).str.extract_all(r"\S+").to_frame().with_row_index("line", 1)
    words = words.filter(pl.col("words").list.len() > 0)

    def field(number: int) -> pl.Expr:
        return pl.col("words").list.get(number, null_on_oob=True)

    def number(at: int) -> pl.Expr:
        return field(at).cast(pl.Float64, strict=False)

    ends = [
        words.select(
            "line",
            flight_id=field(16),
            latitude=number(12 + 2 * end) / 60,
            longitude=number(13 + 2 * end) / 60,
            altitude=number(6 + end) * 100,
            timestamp=(field(10 + end) + field(4 + end)).str.to_datetime(
                "%y%m%d%H%M%S", strict=False, time_zone="UTC"
            ),
            sequence=number(17) + end,
            whole=pl.col("words").list.len() == SO6_FIELDS,
        )
        for end in (0, 1)
    ]
    points = pl.concat(ends)
    broken = points.filter(
        pl.any_horizontal(pl.all().is_null()) | ~pl.col("whole") | (pl.col("latitude").abs() > 90)
    )
    if broken.height:
        raise InputError(
            f"{where}, line {broken['line'].min()!s}: is not an so6 segment of {SO6_FIELDS} fields"
        )
    points = points.unique(["flight_id", "sequence"], keep="first", maintain_order=True)
    details = words.select(
        flight_id=field(16), origin=field(1), destination=field(2), typecode=field(3), callsign=field(9)
    )
    points = with_all(points, POINT_COLUMNS).with_columns(
        alternative=0.0, probability=1.0, sequence=points["sequence"]
    )
    return in_order(points, where), with_all(details.unique("flight_id", maintain_order=True), FLIGHT_COLUMNS)


def from_scat(document: Any, where: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The first trajectory that the centre made of the plan, and the first levels. Later ones know the flight."""
    try:
        base, update = (document["fpl"][part][0] for part in ("fpl_base", "fpl_plan_update"))
        flight_id = str(document["id"])
        route = document["predicted_trajectory"][0]["route"] if document["predicted_trajectory"] else []
        points = [
            {
                "flight_id": flight_id,
                "latitude": point["lat"],
                "longitude": point["lon"],
                "altitude": _scat_level(point, "afl_value", "afl_unit", 100),
            }
            for point in route
        ]
        given = Columns(
            pl.DataFrame({"eto": [point["eto"] for point in route]}, {"eto": pl.String}), where, ReadOptions()
        )
        details = {
            "flight_id": flight_id,
            "callsign": base["callsign"],
            "typecode": base["aircraft_type"],
            "origin": base["adep"],
            "destination": base["ades"],
            "requested_level": level_of(update.get("rfl_string")),
            "speed": speed_of(update.get("tas_string")),
            "entry_level": _scat_level(update, "copn_pel", "copn_pel_unit"),
            "exit_level": _scat_level(update, "copx_pel", "copx_pel_unit"),
        }
        table = pl.DataFrame(points, POINT_COLUMNS).with_columns(
            timestamp=given.times("eto", required=False).cast(TIME)
        )
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise InputError(f"{where}: is not a whole SCAT flight ({error!r})") from None
    if not route:
        log.warning("%s: has no trajectory, so no plan", where)
    return table.drop_nulls(["latitude", "longitude"]), pl.DataFrame([details], FLIGHT_COLUMNS)


def _scat_level(record: dict[str, Any], value: str, unit: str, scale: float = 1) -> float | None:
    is_level = record.get(value) is not None and record.get(unit) in ("F", "A")
    return float(record[value]) * scale if is_level else None
