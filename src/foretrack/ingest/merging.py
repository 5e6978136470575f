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
from foretrack.ingest.pieces import (
    AIRCRAFT,
    ALL_SHARDS,
    ROW_GROUP,
    SHARDS,
    Piece,
    Shards,
    checked,
    holding,
    scan,
    shard_ranges,
    write_briefly,
)
from foretrack.ingest.workers import Workers
from foretrack.progress import steps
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
    covered = set(fresh.select(_DAY).unique().collect(engine="streaming")["day"])
    days = _days_in_reach(fresh) | _days_with_same_ids(fresh, stored)
    rows_by_shard = sum((piece.rows_by_shard for piece in pieces), np.zeros(SHARDS, int))
    near = scan(checked([path for (day, _), path in stored.items() if day in days]))
    for shard, count in near.group_by("shard").len().collect(engine="streaming").iter_rows():
        rows_by_shard[shard] += count

    ranges = shard_ranges(rows_by_shard)
    jobs = (
        partial(_merge_shards, shards, holding(pieces, shards), stored, days, selection, scratch)
        for shards in ranges
    )
    account = Account()
    changes: dict[DayFile, dict[Shards, Path]] = defaultdict(dict)
    for shards, (parts, outcome) in zip(ranges, steps(workers.run(jobs), len(ranges)), strict=True):
        account.include(outcome)
        for file, part in parts.items():
            changes[file][shards] = part
    rewrites = (partial(_assemble, parts, ranges, stored.get(file)) for file, parts in changes.items())
    files = [job() for job in rewrites] if len(ranges) == 1 else workers.run(rewrites)
    return dict(zip(changes, files, strict=True)), covered, account


def _days_with_same_ids(fresh: pl.LazyFrame, stored: DayFiles) -> set[date]:
    """The legs of a source's own id are numbered, however far apart they are."""
    ids = fresh.select("source_flight_id").drop_nulls().unique().collect(engine="streaming").to_series()
    if ids.is_empty():
        return set()
    same = scan([*stored.values()]).filter(pl.col("source_flight_id").is_in(ids.implode()))
    return set(same.select(_DAY).unique().collect(engine="streaming")["day"])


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
    taken = old.filter(touched)
    # A long flight may run on into further days.
    while further := _days_in_reach(taken.lazy()) - days:
        more = rows_of(further).collect()
        old, taken, days = pl.concat([old, more]), pl.concat([taken, more.filter(touched)]), days | further

    flights, account = join_flights(fresh, taken, selection)
    del fresh
    before, after = _by_file(taken), _by_file(flights.select(old.columns))
    del flights, taken
    untouched = _by_file(old.filter(~touched))
    parts = {}
    for day, shown in before | after:
        rows = after.get((day, shown), old.clear())
        if (day, shown) in before and rows.equals(before[day, shown]):
            continue
        others = untouched.get((day, shown))
        rows = (rows if others is None else _in_file_order(pl.concat([others, rows]))).drop("shown")
        parts[day, shown] = scratch / f"{day}-{shown}-{shards[0]}.part"
        if shards == ALL_SHARDS:
            _write_day(rows.lazy(), parts[day, shown])
        else:
            write_briefly(rows, parts[day, shown])
    return parts, account


def _days_in_reach(fixes: pl.LazyFrame) -> set[date]:
    """The days of these fixes, and those that a flight could go on to after its longest gap."""
    spans = fixes.group_by(_DAY).agg(first=_TIME.min() - _REACH, last=_TIME.max() + _REACH)
    return {day for row in spans.cast(pl.Date).collect(engine="streaming").iter_rows() for day in row}


def _flights_touched(old: pl.DataFrame, fresh: pl.DataFrame) -> pl.Series:
    if old.is_empty():
        return old["flight_id"]
    spans = fresh.group_by(AIRCRAFT).agg(since=_TIME.min() - _REACH, until=_TIME.max() + _REACH)
    flights = (
        old.with_columns(AIRCRAFT)
        .group_by("flight_id")
        .agg(pl.col("aircraft", "source_flight_id").first(), first=_TIME.min(), last=_TIME.max())
    )
    overlap = (pl.col("first") <= pl.col("until")) & (pl.col("last") >= pl.col("since"))
    numbered = pl.col("source_flight_id").is_not_null()
    return flights.join(spans, on="aircraft").filter(overlap | numbered)["flight_id"]


def _in_file_order(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("shard", "flight_id", maintain_order=True)


def _by_file(rows: pl.DataFrame) -> dict[DayFile, pl.DataFrame]:
    """Sorts once and slices, so that the rows are copied only once."""
    rows = rows.sort(_DAY, "shown", "shard", "flight_id", maintain_order=True)
    files = rows.select(_DAY, "shown").group_by("day", "shown", maintain_order=True).len()
    ends = files["len"].cum_sum()
    return {
        (day, shown): rows[end - count : end]
        for (day, shown, count), end in zip(files.iter_rows(), ends, strict=True)
    }


def _assemble(parts: dict[Shards, Path], ranges: list[Shards], old: Path | None) -> Path:
    """One file of the changed parts and, between them, the rest of the old file."""
    first = next(iter(parts.values()))
    if ranges == [ALL_SHARDS]:
        return first
    rows = [
        scan([parts[shards]]) if shards in parts else scan([old] if old else [], shards) for shards in ranges
    ]
    return _write_day(pl.concat(rows, parallel=False), first.with_suffix(".day"))


def _write_day(rows: pl.LazyFrame, path: Path) -> Path:
    with atomic(path) as partial:
        rows.sink_parquet(partial, compression_level=1, row_group_size=ROW_GROUP)
    return path
