"""Adding to a store every few seconds, at a cost that does not depend on how much it holds.

Fixes go to small ``recording-*.parquet`` files beside the days, which readers take as part of the store.
Only the newest is rewritten. ``file`` later joins them into the days.
"""

import os
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from filelock import FileLock, Timeout

from foretrack.errors import InputError
from foretrack.files import atomic
from foretrack.ingest.account import Account
from foretrack.ingest.pieces import AIRCRAFT, as_fixes, checked, scan, write_piece
from foretrack.ingest.store import Store
from foretrack.ingest.workers import Workers
from foretrack.readers import Reading
from foretrack.readers.sources import RECORDED_PART

PART_ROWS = 20_000
# Joining reads every piece for each range of aircraft, so the pieces must be few.
PARTS_IN_A_PIECE = 40


class Journal:
    """A store has one journal open at a time. ``file`` may run in another thread than ``append``."""

    def __init__(self, store: Store) -> None:
        if store.filters.pairs:
            raise InputError(f"{store.folder}: this store holds only some routes; record to another folder")
        self.store = store
        self._lock = FileLock(store.folder / ".recording", timeout=0, thread_local=False)
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"{store.folder}: another run is recording there; name another folder") from None
        for abandoned in store.folder.glob(f".{RECORDED_PART}.*.partial"):
            abandoned.unlink()
        self._part, self._rows = self._new_part()

    def append(self, reading: Reading) -> int:
        """Put fixes on disk, all or none, and count those that were not in the newest part already."""
        fresh = as_fixes(reading, self.store.filters, Account()).with_columns(flight_id="source_flight_id")
        rows = pl.concat([self._rows, fresh])
        rows = rows.filter(pl.struct(AIRCRAFT, "timestamp", "latitude", "longitude").is_first_distinct())
        added = rows.height - self._rows.height
        with atomic(self._part) as partial, partial.open("wb") as file:
            rows.write_parquet(file, compression_level=1)
            # After a power cut, a part that was renamed but not written would spoil the whole store.
            file.flush()
            os.fsync(file.fileno())
        self._rows = rows
        if rows.height >= PART_ROWS:
            self._part, self._rows = self._new_part()
        return added

    def seal(self) -> list[Path]:
        """The parts so far, also an earlier run's. None of them is written again."""
        self._part, self._rows = self._new_part()
        return self.store.recorded_parts()

    def file(self, parts: Sequence[Path]) -> None:
        """Join sealed parts into the days. If this is cut short, doing it again stores nothing twice."""
        if not parts:
            return
        with self.store.scratch() as scratch:
            pieces = [
                write_piece(
                    scan(checked(parts[at : at + PARTS_IN_A_PIECE])).collect(), scratch / f"{at}.piece"
                )
                for at in range(0, len(parts), PARTS_IN_A_PIECE)
            ]
            self.store.accept(pieces, scratch, Workers(1))
        for part in parts:
            part.unlink()

    def close(self) -> None:
        self._lock.release()

    def _new_part(self) -> tuple[Path, pl.DataFrame]:
        name = f"recording-{datetime.now(UTC):%Y%m%dT%H%M%S}-{secrets.token_hex(4)}.parquet"
        return self.store.folder / name, scan([]).collect()
