"""Choosing a file's reader by its content."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from foretrack.readers import archives, asterix, flights, mode_s, sbs, snapshots, traces
from foretrack.readers.content import HEAD_BYTES, UnrelatedFileError, head, load, naming
from foretrack.readers.documents import is_json, objects, parse_json, to_table, uniform_records
from foretrack.readers.layouts import from_table
from foretrack.readers.messages import merge_messages
from foretrack.readers.options import DEFAULTS, ReadOptions
from foretrack.readers.parquet import PARQUET
from foretrack.readers.reading import Reading, combine
from foretrack.readers.tables import is_parquet, parse_table, read_parquet, with_plain_headers

_NOT_A_TABLE = re.compile(rb'"(hex|frame|states|now)"')


def read_file(path: Path, options: ReadOptions = DEFAULTS, name: str | None = None) -> Reading:
    """The tracks in one file, in its order. Rows that nothing identifies get ``name``, or the file's.

    Any part of a split archive gives the whole archive.
    """
    files, name, where = [path], name or _stem(path), str(path)
    with naming(path):
        if archives.is_archive(path, head(path)):
            files = list(archives.archive_parts(path))
            reading = traces.as_reading(archives.read_archive(files))
        elif is_parquet(path):
            reading = from_table(read_parquet(path), options, name, where)
        else:
            reading = decode(load(path), options, name, where)
    return as_told(replace(reading, files=files), options)


def decode(data: bytes, options: ReadOptions, name: str, where: str) -> Reading:
    """The tracks in a file's decompressed content."""
    start = data[:HEAD_BYTES]
    if is_json(start):
        if traces.is_trace(start):
            return traces.as_reading(traces.read_traces([(where, data)]))
        table = uniform_records(data) if not _NOT_A_TABLE.search(start) else None
        if table is not None:
            return from_table(with_plain_headers(table), options, name, where)
        return _from_json(parse_json(data, where), options, name, where)
    if re.match(rb"\s*<(\?xml|!|kml)", start):
        from foretrack.readers.kml import read_kml

        return read_kml(data, options, name, where)
    if not start.startswith(PARQUET):
        if asterix.is_asterix(data):
            return asterix.read_asterix(data, options)
        if mode_s.is_beast(start):
            return mode_s.read_beast(data, options, where)
        if sbs.is_sbs(start):
            return sbs.read_sbs(data, options, where)
        if mode_s.is_avr(start):
            return mode_s.read_avr(data, options, where)
    return from_table(parse_table(data, where), options, name, where)


def _from_json(document: Any, options: ReadOptions, name: str, where: str) -> Reading:
    documents = objects(document if isinstance(document, list) else [document])
    if not documents:
        raise UnrelatedFileError("holds no records")
    first = documents[0]
    if snapshots.is_aircraft(first):
        return snapshots.from_aircraft(documents, options, where)
    if snapshots.is_states(first):
        return snapshots.from_states(documents, where)
    if "frame" in first and "df" in first:
        return merge_messages(mode_s.from_decoded(documents), where=where)
    for recognises, read in (
        (flights.is_playback, flights.from_playback),
        (flights.is_scat, flights.from_scat),
    ):
        if all(map(recognises, documents)):
            return combine([read(each, name, where) for each in documents])
    return from_table(with_plain_headers(to_table(document)), options, name, where)


def flight_names(files: Sequence[Path]) -> dict[Path, str]:
    """What to call the rows that nothing identifies. Files of one name in several folders are different flights."""
    stems = {path: _stem(path) for path in files}
    uses = Counter(stems.values())
    return {
        path: stem if uses[stem] == 1 else path.as_posix().encode(errors="replace").decode()
        for path, stem in stems.items()
    }


def _stem(path: Path) -> str:
    name = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    return name.encode(errors="replace").decode()


def as_told(reading: Reading, options: ReadOptions) -> Reading:
    told = options.repeats_positions
    return reading if told is None else replace(reading, repeats_positions=told)
