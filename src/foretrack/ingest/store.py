"""A folder with one Parquet file of tracks for each UTC day.

Runs prepare their changes apart, under ``_work``, and take turns to apply them. A change is complete on
disk before one rename makes it ``_commit``; whoever finds that folder moves its files into place.
"""

import logging
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

import orjson
import polars as pl
from filelock import FileLock, Timeout

from foretrack.errors import InputError
from foretrack.files import atomic, read_within
from foretrack.ingest.account import Account
from foretrack.ingest.filters import Filters
from foretrack.ingest.merging import DayFile, merge
from foretrack.ingest.pieces import Piece, damaged, scan
from foretrack.ingest.staging import stage_frame
from foretrack.ingest.workers import Workers
from foretrack.readers.options import DEFAULTS
from foretrack.readers.sources import LARGEST_MARK, RECORDED_PART, STORE_FORMAT, STORE_MARK

log = logging.getLogger(__name__)

_FINISHED = "_finished.json"
_DAY_FILE = re.compile(r"(\d{4}-\d\d-\d\d)\.(parquet|held)")


class Store:
    """Opens the store at ``folder``, or makes one. ``filters`` apply to what is added through this object.

    A store made with airport pairs keeps them, and applies them even when ``filters`` is not given.
    """

    def __init__(self, folder: str | os.PathLike[str], filters: Filters | None = None) -> None:
        self.folder = Path(folder).absolute()
        self._check_folder()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.folder / ".lock")
        if not (self.folder / STORE_MARK).exists():
            with self._turn():
                self._mark(filters or Filters())
        selection = self._selection()
        if filters is not None and filters.on_flights != selection:
            holds = f"only the flights {', '.join(selection.pairs)}" if selection.pairs else "any flights"
            raise InputError(
                f"{folder}: this store holds {holds}. A store keeps the airport pairs that it was made with, "
                "and their region and altitudes: give the same again, or write to another folder"
            )
        self.filters = filters or selection
        with self._turn():
            self._clear_abandoned_work()

    def add(self, tracks: Any) -> Account:
        """Add a Polars or pandas frame of tracks. Fixes that the store has already are not added again."""
        with self.scratch() as scratch:
            staged = stage_frame(tracks, self.filters, None, DEFAULTS, scratch / "piece")
            staged.account.include(self.accept(staged.pieces, scratch, Workers(1)))
        return staged.account

    def scan(self) -> pl.LazyFrame:
        """All the rows, lazily. Those of a recording that is not yet filed may lack a ``flight_id``."""
        days = [path for (_, shown), path in sorted(self._day_files().items()) if shown]
        return scan(days + self.recorded_parts())

    def recorded_parts(self) -> list[Path]:
        return sorted(self.folder.glob(RECORDED_PART))

    def has_finished(self, key: str) -> bool:
        return key in self._finished()

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder for one batch of work. Its lock tells other runs that its owner is alive."""
        folder = self.folder / "_work" / secrets.token_hex(8)
        alive = FileLock(folder / "alive")
        with self._turn():
            folder.mkdir(parents=True)
            alive.acquire()
        try:
            yield folder
        finally:
            alive.release()
            shutil.rmtree(folder, ignore_errors=True)

    def accept(
        self, pieces: Sequence[Piece], scratch: Path, workers: Workers, key: str | None = None
    ) -> Account:
        """Add staged fixes, all or none. ``key`` names the input, which ``has_finished`` then knows."""
        with self._turn():
            try:
                files, days, account = merge(
                    pieces, self._day_files(), self.filters.on_flights, scratch, workers
                )
            except pl.exceptions.PolarsError:
                self._name_damaged_file()
                raise
            change = scratch / "change"
            change.mkdir()
            for (day, shown), path in files.items():
                path.rename(change / f"{day}.{'parquet' if shown else 'held'}.new")
            finished = self._finished() | ({key: sorted(map(str, days))} if key else {})
            (change / f"{_FINISHED}.new").write_bytes(orjson.dumps(finished))
            for path in change.iterdir():
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
            change.rename(self.folder / "_commit")
            self._apply_commit()
        return account

    def close(self, workers: Workers) -> Account:
        """Nothing is left to do: each batch was stored as it came."""
        return Account()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        try:
            self._lock.acquire(timeout=5)
        except Timeout:
            log.info("Waiting for another run to finish writing to %s", self.folder)
            self._lock.acquire()
        try:
            self._apply_commit()
            yield
        finally:
            self._lock.release()

    def _apply_commit(self) -> None:
        commit = self.folder / "_commit"
        if not commit.is_dir():
            return
        for new in sorted(commit.iterdir()):
            target = self._place_of(new.stem)
            if new.stem == _FINISHED or scan([new]).select(pl.len()).collect().item():
                target.parent.mkdir(exist_ok=True)
                new.replace(target)
            else:
                target.unlink(missing_ok=True)
                new.unlink()
        commit.rmdir()

    def _place_of(self, name: str) -> Path:
        return self.folder / "_held" / name if name.endswith(".held") else self.folder / name

    def _day_files(self) -> dict[DayFile, Path]:
        paths = [*self.folder.glob("*.parquet"), *self.folder.glob("_held/*.held")]
        found = ((_DAY_FILE.fullmatch(path.name), path) for path in paths)
        return {(date.fromisoformat(name[1]), name[2] == "parquet"): path for name, path in found if name}

    def _finished(self) -> dict[str, list[str]]:
        """The inputs that need no second reading: those of which the user has deleted no day."""
        present = {str(day) for day, _ in self._day_files()}
        try:
            inputs = orjson.loads((self.folder / _FINISHED).read_bytes())
            return {key: days for key, days in inputs.items() if present.issuperset(days)}
        except (FileNotFoundError, ValueError):
            return {}

    def _name_damaged_file(self) -> None:
        for path in self._day_files().values():
            try:
                scan([path]).select(pl.all().null_count(), newest=pl.col("timestamp").max()).collect()
            except pl.exceptions.PolarsError:
                raise damaged(path) from None

    def _clear_abandoned_work(self) -> None:
        for folder in self.folder.glob("_work/*/"):
            with suppress(Timeout, FileNotFoundError):
                with FileLock(folder / "alive", timeout=0):
                    pass
                shutil.rmtree(folder, ignore_errors=True)

    def _check_folder(self) -> None:
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder}: is a file, and a store is a folder")
        if any(self.folder.glob("[!._]*")) and not (self.folder / STORE_MARK).exists():
            raise InputError(
                f"{self.folder}: holds other files and is not a store; name a new or empty folder"
            )

    def _mark(self, filters: Filters) -> None:
        # Another run may have made the store while this one waited for its turn.
        if not (self.folder / STORE_MARK).exists():
            selection = {
                name: value
                for name, value in asdict(filters.on_flights).items()
                if value != getattr(Filters, name)
            }
            with atomic(self.folder / STORE_MARK) as partial:
                partial.write_bytes(orjson.dumps({"format_version": STORE_FORMAT, "selection": selection}))

    def _selection(self) -> Filters:
        path = self.folder / STORE_MARK
        try:
            marker = orjson.loads(read_within(path, LARGEST_MARK, "a mark"))
            if marker["format_version"] <= STORE_FORMAT:
                fields: dict[str, Any] = {
                    name: tuple(value) if isinstance(value, list) else value
                    for name, value in marker.get("selection", {}).items()
                }
                return Filters(**fields)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{path}: is damaged, so the store's format is unknown") from None
        raise InputError(
            f"{self.folder}: this store is of format {marker['format_version']}; update Foretrack"
        )
