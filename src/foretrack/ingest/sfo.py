"""SFO Museum's monthly repositories of flights, as four tables that join on ``flight_id``."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated

import msgspec
import polars as pl
from filelock import FileLock

from foretrack.errors import InputError
from foretrack.files import atomic
from foretrack.ingest.account import Account
from foretrack.ingest.download import GITHUB, checked_base, download
from foretrack.ingest.periods import days_of, end_of_month, in_ranges, today
from foretrack.ingest.runs import reporting
from foretrack.progress import task
from foretrack.readers.archives import Archive
from foretrack.units import METRES_PER_FOOT

log = logging.getLogger(__name__)

LICENCE = (
    "Data from San Francisco International Airport / SFO Museum, from FAA SWIM, under CDLA-Permissive-1.0 "
    "(https://cdla.dev/permissive-1-0/). Keep this credit with the data, and say that it was changed: "
    "the tables are repacked, with units and clock converted and coordinates rounded."
)
# The table of flights is written last, so it shows that a month is done.
TABLES = ("terminal", "enroute", "plans", "flights")
MALFORMED = "rows of tracks whose arrays differ in length"
_FILE = re.compile(r"/data/[\d/]+/(?P<id>\d+)(?:-alt-swim-(?P<kind>approach|takeoff|path|route))?\.geojson$")
_PACIFIC = "America/Los_Angeles"
_TAXI_AND_CLIMB_S = 1500

_Seconds = Annotated[int, msgspec.Meta(ge=-1, le=10**10)]
_Measure = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]


class _Properties(msgspec.Struct, gc=False):
    timestamps: list[_Seconds] = msgspec.field(name="swim:timestamps", default=[])
    elevations: list[_Measure | None] = msgspec.field(name="swim:elevations", default=[])
    speeds: list[_Measure | None] = msgspec.field(name="swim:speeds", default=[])
    altitudes: list[str | None] = msgspec.field(name="swim:altitudes", default=[])


class _Position(msgspec.Struct, array_like=True, gc=False):
    longitude: Annotated[float, msgspec.Meta(ge=-360, le=360)]
    latitude: Annotated[float, msgspec.Meta(ge=-90, le=90)]


class _Line(msgspec.Struct, gc=False):
    coordinates: list[_Position]


class _Track(msgspec.Struct, gc=False):
    properties: _Properties
    geometry: _Line


class _Details(msgspec.Struct, gc=False):
    day: str | None = msgspec.field(name="flysfo:date", default=None)
    journey: str | None = msgspec.field(name="flysfo:journey", default=None)
    number: str | None = msgspec.field(name="flysfo:flight_number", default=None)
    airline: str | None = msgspec.field(name="icao:airline", default=None)
    typecode: str | None = msgspec.field(name="icao:aircraft", default=None)
    registration: str | None = msgspec.field(name="swim:tail_number", default=None)
    scheduled_at_sfo: _Seconds | None = msgspec.field(name="flysfo:scheduled_timestamp", default=None)
    at_gate: _Seconds | None = msgspec.field(name="flysfo:timestamp", default=None)


class _Flight(msgspec.Struct, gc=False):
    properties: _Details


# For each table, the properties that hold one value for each position.
_ARRAYS: dict[str, dict[str, type[pl.DataType]]] = {
    "terminal": {"timestamps": pl.Int64, "elevations": pl.Float64},
    "enroute": {"timestamps": pl.Int64, "altitudes": pl.String, "speeds": pl.Float64},
    "plans": {},
}
_TABLE_OF = {"approach": "terminal", "takeoff": "terminal", "path": "enroute", "route": "plans"}


def fetch_sfo(
    months: str | Iterable[str],
    out: str | os.PathLike[str],
    *,
    base_url: str | None = None,
) -> Account:
    """Write ``out/TABLE/YYYY-MM.parquet`` for each of the ``TABLES`` and months."""
    firsts = sorted({day.replace(day=1) for day in days_of([months] if isinstance(months, str) else months)})
    base, downloads = checked_base(base_url or GITHUB), Path(out) / "_downloads"
    log.info(LICENCE)
    downloads.mkdir(parents=True, exist_ok=True)
    with reporting() as account, FileLock(downloads / ".lock"):
        for first in firsts:
            month = f"{first:%Y-%m}"
            paths = {table: Path(out) / table / f"{month}.parquet" for table in TABLES}
            if all(_written_after(path, end_of_month(first) + timedelta(2)) for path in paths.values()):
                account.skipped_files += 1
                continue
            url = f"{base}/sfomuseum-data/sfomuseum-data-flights-{month}/archive/HEAD.tar.gz"
            packed = downloads / f"{month}.tar.gz"
            with task(f"Downloading {month}") as progress:
                found = download(url, packed, progress)
            if not found:
                account.missing[month] = "SFO Museum has no repository of this month"
                continue
            account.include(_convert(Archive([packed]), first, paths))
            packed.unlink()
        if len(account.missing) == len(firsts):
            raise InputError("none of these months could be fetched")
    return account


def _written_after(path: Path, day: date) -> bool:
    """A month that was fetched while it was still running is fetched again."""
    return path.exists() and datetime.fromtimestamp(path.stat().st_mtime, UTC).date() > day


def _convert(archive: Archive, first: date, paths: dict[str, Path]) -> Account:
    month, account = f"{first:%Y-%m}", Account()
    lines: dict[str, list[pl.DataFrame]] = defaultdict(list)
    details, damaged = {}, 0
    with task(f"Reading {month}") as progress:
        for name, content in archive.files(_FILE):
            account.files += 1
            try:
                if table := _TABLE_OF.get(name["kind"]):
                    track = msgspec.json.decode(content, type=_Track, strict=False)
                    account.read += len(track.geometry.coordinates)
                    lines[table] += _line(name["id"], track, table, account.dropped)
                else:
                    details[name["id"]] = msgspec.json.decode(content, type=_Flight, strict=False).properties
            except (ValueError, RecursionError, msgspec.DecodeError):
                damaged += 1
            progress(archive.bytes_read / archive.size)
    if not archive.whole or not any(lines.values()):
        why = "it has no tracks" if archive.whole else "its download was damaged; run the command again"
        return Account(missing={month: why})

    flights = _flights(details)
    tables = _in_our_units({table: _joined(lines[table], table) for table in _ARRAYS}, flights)
    known = pl.concat(table["flight_id"].unique() for table in tables.values())
    flights = flights.filter(pl.col("flight_id").is_in(known.implode()))
    account.kept, account.flights = sum(table.height for table in tables.values()), known.n_unique()
    times = pl.concat(tables[table]["timestamp"] for table in ("terminal", "enroute")).to_numpy()
    if len(times):
        account.span = datetime.fromtimestamp(times.min(), UTC), datetime.fromtimestamp(times.max(), UTC)
    covered = set(flights["day"])
    absent = [day for day in days_of([month]) if str(day) not in covered and day < today()]
    faults = [f"no tracks on {in_ranges(absent)}"] * bool(absent) + [f"{damaged:,} malformed files"] * bool(
        damaged
    )
    if faults:
        account.partial[month] = "; ".join(faults)
    tables["flights"] = flights.drop("day", "near_sfo_at")
    for table, path in paths.items():
        path.parent.mkdir(exist_ok=True)
        with atomic(path) as partial:
            tables[table].write_parquet(partial, metadata={"licence": LICENCE})
    return account


def _line(flight_id: str, track: _Track, table: str, dropped: Counter[str]) -> list[pl.DataFrame]:
    points = track.geometry.coordinates
    arrays = [
        pl.Series(name, getattr(track.properties, name), dtype) for name, dtype in _ARRAYS[table].items()
    ]
    if any(len(array) != len(points) for array in arrays):
        dropped[MALFORMED] += len(points)
        return []
    columns = [
        pl.Series("flight_id", [flight_id] * len(points), pl.String),
        pl.Series("latitude", [point.latitude for point in points], pl.Float64),
        pl.Series("longitude", [point.longitude for point in points], pl.Float64),
    ]
    return [pl.DataFrame(columns + arrays)]


def _joined(lines: list[pl.DataFrame], table: str) -> pl.DataFrame:
    empty = _line("", _Track(_Properties(), _Line([])), table, Counter())
    return pl.concat(empty + lines, rechunk=True).sort("flight_id", maintain_order=True)


def _flights(details: dict[str, _Details]) -> pl.DataFrame:
    schema = {name: pl.Int64 if "at_" in name else pl.String for name in _Details.__struct_fields__}
    rows = pl.DataFrame([msgspec.structs.astuple(row) for row in details.values()], schema, orient="row")
    rows = rows.with_columns(pl.col(pl.String).replace("", None), pl.col(pl.Int64).replace(-1, None))
    ends = pl.col("journey").str.split_exact("-", 1).struct
    taxi = pl.when(ends[0] == "SFO").then(_TAXI_AND_CLIMB_S).otherwise(0)
    return rows.select(
        pl.Series("flight_id", list(details), pl.String),
        # The number starts with the airline's two-character IATA code.
        (pl.col("airline") + pl.col("number").str.slice(2)).alias("callsign"),
        "typecode",
        "registration",
        ends[0].alias("origin"),
        ends[1].alias("destination"),
        "scheduled_at_sfo",
        "day",
        near_sfo_at=pl.coalesce("at_gate", "scheduled_at_sfo") + taxi,
    ).sort("flight_id")


def _in_our_units(raw: dict[str, pl.DataFrame], flights: pl.DataFrame) -> dict[str, pl.DataFrame]:
    def position(decimals: int) -> pl.Expr:
        return pl.col("latitude", "longitude").round(decimals).cast(pl.Decimal(8, decimals))

    # Terminal times are Pacific wall-clock times written as epoch seconds. In the hour that autumn repeats,
    # the reading nearer to the flight's time at the airport is taken. Spring's lost hour is winter time.
    wall = pl.from_epoch("timestamps").dt
    early, late = (
        wall.replace_time_zone(_PACIFIC, ambiguous=side, non_existent="null").dt.epoch("s")
        for side in ("earliest", "latest")
    )
    utc = pl.when(2 * pl.col("near_sfo_at") > early + late).then(late).otherwise(early)
    terminal = raw["terminal"].join(
        flights.select("flight_id", "near_sfo_at"), on="flight_id", how="left", maintain_order="left"
    )
    # Hundreds of feet. T marks an interim clearance, which is not where the aircraft is.
    level = pl.col("altitudes").str.extract(r"^([0-9]{1,3})[A-SU-Z]?$").cast(pl.Int32)
    return {
        "terminal": terminal.select(
            "flight_id",
            utc.fill_null(pl.col("timestamps") + 8 * 3600).alias("timestamp"),
            position(5),
            altitude=(pl.col("elevations") / METRES_PER_FOOT).round().cast(pl.Int32),
        ),
        "enroute": raw["enroute"].select(
            "flight_id",
            pl.col("timestamps").alias("timestamp"),
            position(4),
            altitude=level * 100,
            groundspeed=pl.col("speeds").round().cast(pl.Int32),
        ),
        "plans": raw["plans"].select(
            "flight_id",
            pl.int_range(pl.len(), dtype=pl.Int32).over("flight_id").alias("sequence"),
            position(2),
        ),
    }
