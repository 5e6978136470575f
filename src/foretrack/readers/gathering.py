"""One track table from many files and frames."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from foretrack.errors import InputError
from foretrack.progress import steps, task
from foretrack.readers.conforming import UNNAMED, source_flight_id, without_repeats
from foretrack.readers.content import MOST_NAMED, UnrelatedFileError, naming, report_passed_over
from foretrack.readers.details import read_details, with_details
from foretrack.readers.formats import as_told, flight_names, read_file
from foretrack.readers.layouts import from_table
from foretrack.readers.options import DEFAULTS, ReadOptions
from foretrack.readers.reading import Reading, combine
from foretrack.readers.sources import RECORDED_PART, Source, expand, is_path, listed
from foretrack.readers.tables import from_frame
from foretrack.readers.traces import TRACE_NAME, as_reading, read_traces, start_of
from foretrack.tracks.legs import split_legs

log = logging.getLogger(__name__)


def read(source: Source, flights: Source = None, **options: Any) -> pl.DataFrame:
    """The track table from a path, folder, glob, Polars or pandas frame, or a list of these.

    Every row has a time, a position and an identifier. Nothing is cleaned, and legs are not split.
    ``flights`` is a table of details to join on ``flight_id``. The options are those of ``ReadOptions``.
    """
    return read_tracks(source, flights, ReadOptions(**options)).tracks


@task("Reading")
def read_tracks(source: Source, flights: Source = None, options: ReadOptions = DEFAULTS) -> Reading:
    """As ``read``, with the files that were read and an account of the rows that were dropped."""
    parts = listed(source)
    if not parts:
        raise InputError("no tracks were given")
    details = read_details(flights) if flights is not None and listed(flights) else None
    frames = [part for part in parts if not is_path(part)]
    readings = _read_paths([part for part in parts if is_path(part)], options)
    for number, frame in enumerate(frames, 1):
        with naming("the frame"):
            name = UNNAMED if len(frames) == 1 else f"{UNNAMED}-{number}"
            readings.append(from_table(from_frame(frame), options, name))
    reading = as_told(combine(readings), options)
    if reading.polled and len(readings) > 1:
        reading = without_repeats(reading)
    if any(path.match(RECORDED_PART) for path in reading.files):
        reading = _as_if_filed(reading)
    if reading.tracks.is_empty() and (reading.files or reading.dropped):
        where = ", ".join(str(part) if is_path(part) else "the frame" for part in parts[:MOST_NAMED])
        raise InputError(f"{where}: holds no rows with a time and a position ({reading.summary()})")
    log.log(logging.INFO if reading.files or reading.dropped else logging.DEBUG, "%s", reading.summary())
    return reading if details is None else reading.with_tracks(with_details(reading.tracks, details))


def _as_if_filed(reading: Reading) -> Reading:
    """A flight may begin in a store's day and go on in its recording, and for a moment both hold a fix."""
    tracks = reading.tracks.with_columns(flight_id=source_flight_id(reading.tracks))
    return without_repeats(reading.with_tracks(split_legs(tracks)))


def _read_paths(sources: list[Source], options: ReadOptions) -> list[Reading]:
    while True:
        files = expand(sources)
        try:
            return list(_read_files(files, set(map(Path, sources)), options))
        except InputError:
            # A recording may have been filed under its days since the files were listed.
            if all(path.exists() for path in files if path.match(RECORDED_PART)):
                raise


def _read_files(files: list[Path], named: set[Path], options: ReadOptions) -> Iterator[Reading]:
    unrelated = []
    done: set[Path] = set()
    if len(traces := [path for path in files if TRACE_NAME.fullmatch(path.name)]) > 1:
        yield _read_traces(traces)
        done.update(traces)
    for path, name in steps(flight_names(files).items(), len(files)):
        if path in done:
            continue
        try:
            reading = read_file(path, options, name)
            done.update(reading.files)
            yield reading
        except UnrelatedFileError as error:
            if path in named:
                raise
            unrelated.append(error)
    if unrelated and len(unrelated) == len(files):
        raise unrelated[0]
    report_passed_over(unrelated)


def _read_traces(files: list[Path]) -> Reading:
    damaged: list[str] = []
    reading = as_reading(
        read_traces(((str(path), start_of(path)) for path in steps(files, len(files))), damaged)
    )
    if damaged:
        log.warning("%s of the traces could not be read, such as %s", len(damaged), damaged[0])
    return Reading(reading.tracks, files, reading.dropped).counting({"damaged traces": len(damaged)})
