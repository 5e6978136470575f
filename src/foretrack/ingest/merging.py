"""Working out a store's new day files. Nothing here changes the store."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from foretrack.files import atomic
from foretrack.ingest.account import Account
from foretrack.ingest.filters import Filters
from foretrack.ingest.joining import join_flights
from foretrack.ingest.pieces import AIRCRAFT, ROW_GROUP, SHARDS, Piece, Shards, holding, scan, shard_ranges
from foretrack.ingest.workers import Workers
from foretrack.tracks.legs import LONGEST_CRUISE_GAP_S

# A day has a file of the rows that are shown, and may have one of rows that are held back.
DayFile = tuple[date, bool]
DayFiles = Mapping[DayFile, Path]

_REACH = timedelta(seconds=LONGEST_CRUISE_GAP_S)
_TIME = pl.col("timestamp")
_DAY = _TIME.dt.date().alias("day")


def merge(
    pieces: Sequence[Piece], stored: DayFiles, selection: Filters, scratch: Path, workers: Workers
) -> tuple[dict[DayFile, Path], set[date], Account]:
    """Returns the day files that change, written under ``scratch``, and the days that the pieces cover."""
    fresh = scan([piece.path for piece in pieces])
    spans = fresh.group_by(_DAY).agg(first=_TIME.min(), last=_TIME.max()).collect(engine="streaming")
    days = {(time + step).date() for time in [*spans["first"], *spans["last"]] for step in (-_REACH, _REACH)}
    days |= {*spans["day"], *_days_with_same_ids(fresh, stored)}
    rows_by_shard = sum((piece.rows_by_shard for piece in pieces), np.zeros(SHARDS, int))
    near = scan([path for (day, _), path in stored.items() if day in days])
    for shard, count in near.group_by("shard").len().collect(engine="streaming").iter_rows():
        rows_by_shard[shard] += count

    ranges = shard_ranges(rows_by_shard)
    jobs = (
        partial(_merge_shards, shards, holding(pieces, shards), stored, days, selection, scratch)
        for shards in ranges
    )
    account = Account()
    changes: dict[DayFile, dict[Shards, Path]] = defaultdict(dict)
    for shards, (parts, outcome) in zip(ranges, workers.run(jobs), strict=True):
        account.include(outcome)
        for file, part in parts.items():
            changes[file][shards] = part
    rewrites = (partial(_assemble, parts, ranges, stored.get(file)) for file, parts in changes.items())
    files = [job() for job in rewrites] if len(ranges) == 1 else workers.run(rewrites)
    return dict(zip(changes, files, strict=True)), set(spans["day"]), account


def _days_with_same_ids(fresh: pl.LazyFrame, stored: DayFiles) -> list[date]:
    """The legs of a source's own id are numbered, however far apart they are."""
    ids = fresh.select("source_flight_id").drop_nulls().unique().collect(engine="streaming").to_series()
    if ids.is_empty():
        return []
    same = scan([*stored.values()]).filter(pl.col("source_flight_id").is_in(ids.implode()))
    return same.select(_DAY).unique().collect(engine="streaming")["day"].to_list()


def _merge_shards(
    shards: Shards, pieces: list[Path], stored: DayFiles, days: set[date], selection: Filters, scratch: Path
) -> tuple[dict[DayFile, Path], Account]:
    """Take out the stored flights that the fresh fixes can change, join them anew, and put them back."""
    if not pieces:
        return {}, Account()
    fresh = scan(pieces, shards).collect()

    def rows_of(wanted: set[date]) -> pl.LazyFrame:
        return pl.concat(
            scan(
                [path for (day, kind), path in stored.items() if day in wanted and kind == shown], shards
            ).with_columns(shown=shown)
            for shown in (True, False)
        )

    old = rows_of(days).collect()
    touched = pl.col("flight_id").is_in(_flights_touched(old, fresh).implode())
    # A long flight may run on into further days.
    further = days
    while further := {day + timedelta(step) for day in further for step in (-1, 1)} - days:
        further = set(rows_of(further).filter(touched).select(_DAY).unique().collect()["day"])
        old, days = pl.concat([old, rows_of(further).collect()]), days | further

    flights, account = join_flights(fresh, old.filter(touched), selection)
    del fresh
    new = pl.concat([old.filter(~touched), flights.select(old.columns)])
    before, after = _by_file(old), _by_file(new.sort("shard", "flight_id", maintain_order=True))
    nothing = old.clear().drop("shown")
    parts = {}
    for day, shown in before | after:
        rows = after.get((day, shown), nothing)
        if not rows.equals(before.get((day, shown), nothing)):
            parts[day, shown] = scratch / f"{day}-{shown}-{shards[0]}.part"
            with atomic(parts[day, shown]) as path:
                rows.write_parquet(path, row_group_size=ROW_GROUP)
    return parts, account


def _flights_touched(old: pl.DataFrame, fresh: pl.DataFrame) -> pl.Series:
    spans = fresh.group_by(AIRCRAFT).agg(since=_TIME.min() - _REACH, until=_TIME.max() + _REACH)
    flights = old.group_by("flight_id").agg(
        AIRCRAFT.first(), pl.col("source_flight_id").first(), first=_TIME.min(), last=_TIME.max()
    )
    overlap = (pl.col("first") <= pl.col("until")) & (pl.col("last") >= pl.col("since"))
    numbered = pl.col("source_flight_id").is_not_null()
    return flights.join(spans, on="aircraft").filter(overlap | numbered)["flight_id"]


def _by_file(rows: pl.DataFrame) -> dict[DayFile, pl.DataFrame]:
    groups = rows.with_columns(_DAY).partition_by("day", "shown", as_dict=True, include_key=False)
    return {(day, shown): group for (day, shown), group in groups.items()}


def _assemble(parts: dict[Shards, Path], ranges: list[Shards], old: Path | None) -> Path:
    """One file of the changed parts and, between them, the rest of the old file."""
    first = next(iter(parts.values()))
    if len(parts) == 1 and (len(ranges) == 1 or old is None):
        return first
    rows = [
        scan([parts[shards]]) if shards in parts else scan([old] if old else [], shards) for shards in ranges
    ]
    with atomic(first.with_suffix(".day")) as path:
        pl.concat(rows, parallel=False).sink_parquet(path, row_group_size=ROW_GROUP)
    return first.with_suffix(".day")
