"""The first half of a run: jobs that read some input, filter it, and leave it on disk as a piece."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from foretrack.errors import InputError
from foretrack.ingest.account import Account
from foretrack.ingest.filters import Filters
from foretrack.ingest.pieces import Piece, as_fixes, write_piece
from foretrack.ingest.sieve import sift
from foretrack.readers import Reading, ReadOptions, Source, read_file, read_tracks
from foretrack.readers.archives import Batch
from foretrack.readers.content import UnrelatedFileError
from foretrack.readers.details import with_details
from foretrack.readers.reading import combine
from foretrack.readers.traces import TRACE_NAME, as_reading, read_traces, start_of


@dataclass
class Staged:
    pieces: list[Piece] = field(default_factory=list)
    account: Account = field(default_factory=Account)
    damaged: list[str] = field(default_factory=list)
    unrelated: list[InputError] = field(default_factory=list)

    def include(self, other: "Staged") -> None:
        self.pieces += other.pieces
        self.account.include(other.account)
        self.damaged += other.damaged
        self.unrelated += other.unrelated


@dataclass(frozen=True)
class File:
    path: Path
    # The flight_id of rows that nothing in the file identifies.
    name: str
    # Named by the user, as against found in a folder, so it may not be passed over.
    required: bool


def stage_frame(
    frame: Source, filters: Filters, details: pl.DataFrame | None, options: ReadOptions, to: Path
) -> Staged:
    return _staged(Staged(), [read_tracks(frame, options=options)], filters, details, to)


def stage_files(
    files: Sequence[File], filters: Filters, details: pl.DataFrame | None, options: ReadOptions, to: Path
) -> Staged:
    staged, readings, traces = Staged(), [], []
    for file in files:
        if not file.required and TRACE_NAME.fullmatch(file.path.name):
            traces.append(file.path)
            continue
        try:
            readings.append(read_file(file.path, options, file.name))
            staged.account.files += 1
        except UnrelatedFileError as error:
            if file.required:
                raise
            staged.unrelated.append(error)
    if traces:
        contents = ((str(path), start_of(path)) for path in traces)
        readings.append(_read_traces(contents, filters, staged, whole_days=False))
    staged.account.files += len(traces)
    return _staged(staged, readings, filters, details, to)


def stage_batch(batch: Batch, filters: Filters, to: Path) -> Staged:
    """Some of the traces of an archive."""
    staged = Staged()
    return _staged(staged, [_read_traces(batch, filters, staged, whole_days=True)], filters, None, to)


def _read_traces(
    files: Iterable[tuple[str, bytes]], filters: Filters, staged: Staged, whole_days: bool
) -> Reading:
    dropped = Counter[str]()
    reading = as_reading(read_traces(sift(files, filters, whole_days, dropped), staged.damaged))
    if whole_days:
        reading = reading.with_tracks(filters.calling_at_airports(reading.tracks, dropped))
    staged.account.include(Account(read=dropped.total(), dropped=dropped))
    return reading


def _staged(
    staged: Staged, readings: list[Reading], filters: Filters, details: pl.DataFrame | None, to: Path
) -> Staged:
    fixes = []
    for kind in {(each.polled, each.repeats_positions) for each in readings}:
        reading = combine([each for each in readings if (each.polled, each.repeats_positions) == kind])
        staged.account.read += reading.tracks.height + sum(reading.dropped.values())
        staged.account.dropped.update(reading.dropped)
        if reading.tracks.height:
            tracks = reading.tracks if details is None else with_details(reading.tracks, details)
            fixes.append(as_fixes(reading.with_tracks(tracks), filters, staged.account))
    if any(part.height for part in fixes):
        staged.pieces.append(write_piece(pl.concat(fixes), to))
    return staged
