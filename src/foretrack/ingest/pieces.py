"""Fixes waiting on disk to be joined into flights.

Each aircraft belongs to one of 4,096 shards. Files are sorted by shard, so a range of shards can be read
from all of them and joined by itself: that bounds memory, and is how workers share the job.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.files import atomic
from foretrack.ingest.account import Account
from foretrack.ingest.filters import Filters
from foretrack.readers import Reading
from foretrack.readers.conforming import source_flight_id
from foretrack.readers.parquet import checked_extent
from foretrack.tracks.schema import COLUMNS, IDENTIFIERS

SHARDS = 4096
ALL_SHARDS = (0, SHARDS - 1)
ROWS_AT_ONCE = 200_000
ROW_GROUP = 65_536

INFERRED = dict.fromkeys(("inferred_origin", "inferred_destination", "registration_country"), pl.String())
BOOKKEEPING = {
    "source_flight_id": pl.String(),
    "polled": pl.Boolean(),
    "repeats_positions": pl.Boolean(),
    "at_filter_edge": pl.Boolean(),
    "shard": pl.UInt16(),
}
SCHEMA = pl.Schema(COLUMNS | INFERRED | BOOKKEEPING)
AIRCRAFT = pl.coalesce("source_flight_id", *IDENTIFIERS[1:]).fill_null("").alias("aircraft")

_ADDRESS = re.compile(r"~?[0-9a-f]{6}")

Shards = tuple[int, int]


@dataclass(frozen=True)
class Piece:
    path: Path
    rows_by_shard: Array


def as_fixes(reading: Reading, filters: Filters, account: Account) -> pl.DataFrame:
    """Filter a track table and give it the store's columns. Its flights are yet to be named."""
    filters = filters.on_arrival
    tracks = reading.tracks.filter(filters.passing(reading.tracks, account.dropped))
    tracks = tracks.select(
        *(pl.col(name) if name in tracks.columns else pl.lit(None).alias(name) for name in COLUMNS),
        *(pl.lit(None).alias(name) for name in SCHEMA if name not in COLUMNS),
    ).cast(SCHEMA)
    # Names that Foretrack gave are given anew, so that its own output joins the fixes it was made from.
    tracks = tracks.with_columns(
        flight_id=pl.lit(None, pl.String),
        source_flight_id=source_flight_id(tracks),
        polled=reading.polled,
        repeats_positions=reading.repeats_positions,
        at_filter_edge=pl.Series(filters.at_edge(tracks)),
    )
    aircraft = tracks.select(AIRCRAFT).to_series()
    names = aircraft.unique()
    shards = pl.Series([_shard(name) for name in names], dtype=pl.UInt16)
    return tracks.with_columns(shard=aircraft.replace_strict(names, shards, return_dtype=pl.UInt16))


def _shard(aircraft: str) -> int:
    """An address goes first by its last two digits, like readsb's folders, so archives arrive in order."""
    if _ADDRESS.fullmatch(aircraft):
        return int(aircraft[-2:] + aircraft[-3], 16)
    return zlib.crc32(aircraft.encode()) % SHARDS


def write_piece(fixes: pl.DataFrame, path: Path) -> Piece:
    if not fixes["shard"].is_sorted():
        fixes = fixes.sort("shard", maintain_order=True)
    write_briefly(fixes, path)
    return Piece(path, np.bincount(fixes["shard"].to_numpy(), minlength=SHARDS))


def write_briefly(fixes: pl.DataFrame, path: Path) -> None:
    """For ``scan`` to read soon. It puts the empty columns back, which cost as much to write as full ones."""
    filled = [column for column in fixes if column.null_count() < len(column) or column.name == "shard"]
    with atomic(path) as partial:
        pl.DataFrame(filled).write_parquet(partial, compression="lz4", row_group_size=ROW_GROUP // 2)


def scan(paths: Sequence[Path], shards: Shards | None = None) -> pl.LazyFrame:
    if not paths:
        return pl.LazyFrame(schema=SCHEMA)
    rows = pl.scan_parquet(
        list(paths), schema=SCHEMA, missing_columns="insert", glob=False, hive_partitioning=False
    )
    return rows if shards is None else rows.filter(pl.col("shard").is_between(*shards))


def checked(paths: Sequence[Path]) -> Sequence[Path]:
    """Stored files, which may have been damaged since they were written."""
    for path in paths:
        with path.open("rb") as file:
            try:
                checked_extent(file)
            except InputError:
                raise damaged(path) from None
    return paths


def damaged(path: Path) -> InputError:
    return InputError(f"{path}: this part of the store is damaged. Move it away, and add its sources again")


def holding(pieces: Sequence[Piece], shards: Shards) -> list[Path]:
    return [piece.path for piece in pieces if piece.rows_by_shard[shards[0] : shards[1] + 1].any()]


def shard_ranges(rows_by_shard: Array) -> list[Shards]:
    """Ranges, ends included, that cover all shards. Each holds few enough rows for memory, or one shard."""
    ranges, first, rows = [], 0, 0
    for shard, count in enumerate(rows_by_shard.tolist()):
        if rows and count and rows + count > ROWS_AT_ONCE:
            ranges.append((first, shard - 1))
            first, rows = shard, 0
        rows += count
    return [*ranges, (first, SHARDS - 1)]
