"""Telling plans, schedules, tracks and forecasts apart, by their content."""

import logging
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from foretrack.airspace.columns import Columns
from foretrack.errors import InputError
from foretrack.progress import task
from foretrack.readers import ReadOptions, Source, archives, expand, read_tracks, traces
from foretrack.readers.content import head, load, naming
from foretrack.readers.documents import is_json, parse_json
from foretrack.readers.headers import find_columns, some_of
from foretrack.readers.sources import is_path, listed
from foretrack.readers.tables import is_parquet, parse_table, plain_header
from foretrack.routes.flights import FLIGHT_COLUMNS, POINT_COLUMNS, Flights, named, with_all
from foretrack.routes.history import History
from foretrack.routes.plans import tables
from foretrack.routes.plans.inbox import Inbox
from foretrack.routes.plans.messages import is_messages
from foretrack.routes.plans.navigation import Navigation
from foretrack.tracks.cleaning import clean

log = logging.getLogger(__name__)

_SNIFFED_BYTES = 1 << 16
# The R&D Archive and DDR2 tell flown points from filed ones by the file's name alone.
_FLOWN_NAME = re.compile(r"points_actual|(^|[\W_])m3([\W_]|$)", re.I)
# The other files of a month of the R&D Archive. Some have numbered points, as plans do.
_ARCHIVE_EXTRA = re.compile(r"Flight_(FIRs|AUAs)_|(AIRAC|FIR|Route)_\d{4}")


@dataclass
class Traffic:
    """What the sources hold. Tracks are only read when they are asked for."""

    options: ReadOptions
    plans: list[pl.DataFrame] = field(default_factory=list)
    routes: list[pl.DataFrame] = field(default_factory=list)
    forecasts: list[pl.DataFrame] = field(default_factory=list)
    schedules: list[pl.DataFrame] = field(default_factory=list)
    described: list[pl.DataFrame] = field(default_factory=list)
    flown: list[Source] = field(default_factory=list)

    def details(self) -> pl.DataFrame:
        """One row a flight, with the first value given for each column."""
        parts = self.described + self.schedules
        table = pl.concat(parts) if parts else pl.DataFrame(schema=FLIGHT_COLUMNS)
        if table["flight_id"].is_unique().all():
            return table
        return table.group_by("flight_id", maintain_order=True).agg(pl.all().first(ignore_nulls=True))

    def points(self) -> pl.DataFrame:
        """The points of the plans. Where several files have a plan for one flight, the last counts."""
        best = [part.filter(pl.col("alternative") == 0) for part in self.routes]
        parts = [with_all(part, POINT_COLUMNS) for part in self.plans + best if part.height]
        if len(parts) < 2:
            return parts[0] if parts else pl.DataFrame(schema=POINT_COLUMNS)
        points = pl.concat(part.with_columns(part=number) for number, part in enumerate(parts))
        is_latest = points.select(pl.col("part") == pl.col("part").max().over("flight_id")).to_series()
        if len(replaced := points["flight_id"].filter(~is_latest).unique(maintain_order=True)):
            log.warning("a later file replaces the plans of %s", named(replaced))
        return points.filter(is_latest).drop("part")

    def flights(self, with_unfiled: bool = True) -> Flights:
        unfiled = pl.concat([part["flight_id"] for part in self.schedules]) if self.schedules else None
        return Flights.of(self.points(), self.details(), unfiled if with_unfiled else None)

    def tracks(self) -> pl.DataFrame:
        """The flown tracks, cleaned."""
        if not self.flown:
            raise InputError("no flown tracks were given")
        details = self.details()
        is_useful = details.drop("flight_id").select(pl.col(pl.String).count()).sum_horizontal().item() > 0
        cleaned = clean(read_tracks(self.flown, details if is_useful else None, self.options).tracks)
        if cleaned.summary():
            log.info("cleaning removed %s", cleaned.summary())
        return cleaned.tracks


@task("Reading plans")
def read_traffic(
    sources: Source,
    flights: Source = None,
    navigation: Navigation | None = None,
    options: ReadOptions | None = None,
    expects_plans: bool = False,
) -> Traffic:
    """Sort the sources. A table of timed points with no sequence is a track, unless plans are expected."""
    sorter = _Sorter(Traffic(options or ReadOptions()), Inbox(navigation or Navigation()))
    for part in _parts(flights):
        given = Columns.read(part, "the table of flights", options)
        details = tables.details_of(given)
        if details.height and not details["flight_id"].count():
            raise InputError(
                f"{given.where}: has no flight_id column; its columns are {some_of(given.table.columns)}"
            )
        sorter.traffic.described.append(details.drop_nulls("flight_id"))
    for part in _parts(sources):
        if is_path(part):
            sorter.file(part)
        else:
            sorter.table(part, Columns.read(part, "the frame", options))
    traffic = sorter.traffic
    if sorter.inbox:
        points, details = sorter.inbox.tables()
        traffic.plans.append(points)
        traffic.described.append(details)
    if expects_plans and not (traffic.plans or traffic.routes or traffic.schedules):
        for part in traffic.flown:
            given = Columns.read(part, "the frame", options)
            traffic.plans.append(tables.points_of(given, Path(given.where).stem))
        traffic.flown = []
    return traffic


@task("Reading history")
def read_history(sources: Source, flights: Source, options: ReadOptions | None = None) -> History | None:
    if sources is None or not listed(sources):
        return None
    return History(read_traffic(sources, flights, options=options).tracks())


@dataclass(frozen=True)
class Recorded:
    """Flights to learn from or to measure on. ``filed`` is None where there are no plans.

    The ``history`` has the ``tracks``, and then any older flights.
    """

    tracks: pl.DataFrame
    history: History
    filed: Flights | None
    details: pl.DataFrame


@task("Reading flights")
def read_recorded(
    data: Source,
    plans: Source,
    flights: Source,
    fixes: Source,
    options: ReadOptions | None,
    older: Source = None,
) -> Recorded:
    navigation = Navigation(fixes)
    traffic = read_traffic(data, flights, navigation, options)
    if plans:
        more = read_traffic(plans, None, navigation, options, expects_plans=True)
        traffic.plans += more.plans + more.routes
        traffic.described += more.described + more.schedules
    tracks = traffic.tracks()
    known = tracks
    if older:
        more_tracks = read_traffic(older, flights, options=options).tracks()
        is_new = ~pl.col("flight_id").is_in(tracks["flight_id"].unique().implode())
        known = pl.concat([tracks, more_tracks.filter(is_new)], how="diagonal")
    filed = traffic.flights(with_unfiled=False) if traffic.plans else None
    return Recorded(tracks, History(known), filed, traffic.details())


def _parts(sources: Source) -> list[Source]:
    """Files and frames. Of a data folder with whole flights in ``enroute``, the ``terminal`` part is left out."""
    parts: list[Source] = []
    for part in [] if sources is None else listed(sources):
        if not is_path(part):
            parts.append(part)
            continue
        twice = Path(part, "terminal") if Path(part, "enroute").is_dir() else None
        parts += [path for path in expand(part) if twice not in path.parents]
    return parts


@dataclass
class _Sorter:
    traffic: Traffic
    inbox: Inbox

    def file(self, path: Path) -> None:
        if _ARCHIVE_EXTRA.match(path.name) and any(path.parent.glob("Flight_Points_*")):
            log.info("%s: holds no plans, tracks or flights, and was passed over", path)
            return
        headers = self._headers(path)
        if headers is not None and self._is_flown(headers, path.name):
            self.traffic.flown.append(path)
        elif headers is not None:
            self.table(path, Columns.read(path, "", self.traffic.options))

    def _headers(self, path: Path) -> list[str] | None:
        """A table's headers; none at all for another format of tracks; None once the file has been read."""
        with naming(path):
            if is_parquet(path):
                return [*map(plain_header, pl.read_parquet_schema(path))]
            if archives.is_archive(path, head(path)):
                return []
            data = load(path)
        start = data[:_SNIFFED_BYTES]
        if is_json(start) and b'"fpl"' in start:
            with naming(path):
                document = parse_json(data, str(path))
            self._add(*tables.from_scat(document, str(path)))
            self.traffic.flown.append(path)
        elif tables.is_so6(start):
            points, details = tables.from_so6(data.decode(errors="replace"), str(path))
            self._add(points, details, is_flown=bool(_FLOWN_NAME.search(path.name)))
        elif is_messages(start):
            self.inbox.read(data.decode(errors="replace"), str(path))
        else:
            try:
                sample = data if is_json(start) or data == start else start.rpartition(b"\n")[0]
                return [] if traces.is_trace(start) else parse_table(sample, str(path)).columns
            except (InputError, pl.exceptions.PolarsError):
                return []  # The reader of tracks knows more formats, and words the error.
        return None

    def _add(self, points: pl.DataFrame, details: pl.DataFrame, is_flown: bool = False) -> None:
        self.traffic.described.append(details)
        if is_flown:
            self.traffic.flown.append(
                points.select("flight_id", "timestamp", "latitude", "longitude", "altitude")
            )
        else:
            self.traffic.plans.append(points)

    def _columns(self, headers: list[str]) -> set[str]:
        """Those that the headers stand for, and those named with --column, which may be in another file."""
        options = self.traffic.options
        return {*find_columns(headers, replace(options, columns={})), *options.columns}

    def _is_flown(self, headers: list[str], name: str) -> bool:
        if _FLOWN_NAME.search(name) and "ectrl_id" in headers:
            self.traffic.options = replace(
                self.traffic.options, date_order=self.traffic.options.date_order or "dmy"
            )
            return True
        found = self._columns(headers)
        if {*tables.SEQUENCE, "issued_at"} & {*headers}:
            return False
        if "latitude" in found:
            return "timestamp" in found or "last_position" in headers
        return not {"origin", "destination"} <= found

    def table(self, source: Source, given: Columns) -> None:
        headers = given.table.columns
        if not is_path(source) and self._is_flown(headers, ""):
            self.traffic.flown.append(given.table)
        elif given.has("issued_at") and given.has("horizon"):
            self.traffic.forecasts.append(tables.forecasts_of(given))
        elif "latitude" in self._columns(headers) or given.has(*tables.SEQUENCE):
            points = tables.points_of(given, Path(given.where).stem)
            is_predicted = {"source", "note"} <= {*headers} or {"alternative", "probability"} <= {*headers}
            (self.traffic.routes if is_predicted else self.traffic.plans).append(points)
            if given.has("origin", "adep", "typecode", "callsign", *tables.DEPARTURE, *tables.ARRIVAL):
                details = tables.details_of(given).with_columns(speed=pl.lit(None, pl.Float64))
                self.traffic.described.append(
                    details.with_columns(flight_id=pl.coalesce("flight_id", "callsign"))
                )
        else:
            details = tables.with_made_ids(tables.details_of(given))
            filed = details.with_columns(route=given.text("route", required=False))
            for row in filed.filter(pl.col("route") != "").iter_rows(named=True):
                self.inbox.add(row, row.pop("route"))
            self.traffic.schedules.append(details)
