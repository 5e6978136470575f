"""One file of tracks, as the other destination of a run."""

import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from foretrack.files import atomic
from foretrack.ingest.account import Account
from foretrack.ingest.filters import Filters
from foretrack.ingest.joining import join_flights
from foretrack.ingest.pieces import BOOKKEEPING, SCHEMA, SHARDS, Piece, Shards, holding, scan, shard_ranges
from foretrack.ingest.workers import Workers
from foretrack.output.tables import check_output, write_table
from foretrack.progress import steps
from foretrack.tracks.schema import REQUIRED

_ALWAYS = {"flight_id", *REQUIRED, "inferred_origin", "inferred_destination", "repeats_positions"}


class Export:
    """Gathers pieces beside the file, and writes the file when it is closed."""

    def __init__(self, path: Path, filters: Filters) -> None:
        check_output(path)
        self.path, self.filters = path.absolute(), filters
        self.folder = self.path.with_name(f".{path.name}.{secrets.token_hex(4)}.work")
        self._pieces: list[Piece] = []

    def has_finished(self, key: str) -> bool:
        return False

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        folder = self.folder / secrets.token_hex(4)
        folder.mkdir(parents=True)
        yield folder

    def accept(
        self, pieces: Sequence[Piece], scratch: Path, workers: Workers, key: str | None = None
    ) -> Account:
        self._pieces += pieces
        return Account()

    def close(self, workers: Workers) -> Account:
        self.folder.mkdir(exist_ok=True)
        ranges = shard_ranges(sum((piece.rows_by_shard for piece in self._pieces), np.zeros(SHARDS, int)))
        parts = [self.folder / f"{first}.part" for first, _ in ranges]
        jobs = (
            partial(_join_shards, shards, holding(self._pieces, shards), self.filters.on_flights, part)
            for shards, part in zip(ranges, parts, strict=True)
        )
        account, filled = Account(), set[str]()
        for columns, outcome in steps(workers.run(jobs), len(ranges)):
            account.include(outcome)
            filled |= columns
        tracks = scan(parts).select(
            name for name in SCHEMA if name in (filled - BOOKKEEPING.keys()) | _ALWAYS
        )
        if self.path.suffix.lower() == ".parquet":
            with atomic(self.path) as path:
                tracks.sink_parquet(path)
        else:
            write_table(tracks.collect(), self.path, lines=["flight_id"])
        return account

    def discard_work(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _join_shards(
    shards: Shards, pieces: list[Path], selection: Filters, part: Path
) -> tuple[set[str], Account]:
    """Returns the columns that hold anything."""
    flights, account = join_flights(scan(pieces, shards).collect(), None, selection)
    flights = flights.filter(pl.col("shown")).select(SCHEMA.names())
    with atomic(part) as path:
        flights.write_parquet(path, compression="lz4")
    return {column.name for column in flights if column.null_count() < flights.height}, account
