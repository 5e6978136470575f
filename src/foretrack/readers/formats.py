"""Choosing a file's reader by its content."""

from dataclasses import replace
from pathlib import Path

from foretrack.readers.content import head, load, naming
from foretrack.readers.layouts import from_table
from foretrack.readers.options import DEFAULTS, ReadOptions
from foretrack.readers.reading import Reading
from foretrack.readers.tables import PARQUET, parse_table, read_parquet


def read_file(path: Path, options: ReadOptions = DEFAULTS, name: str | None = None) -> Reading:
    """The tracks in one file, in its order. Rows that nothing identifies get ``name``, or the file's."""
    name = name or stem(path)
    with naming(path):
        table = read_parquet(path) if head(path, 4) == PARQUET else parse_table(load(path), str(path))
        reading = from_table(table, options, name, str(path))
    return as_told(replace(reading, files=[path]), options)


def stem(path: Path) -> str:
    name = Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem
    return name.encode(errors="replace").decode()


def as_told(reading: Reading, options: ReadOptions) -> Reading:
    told = options.repeats_positions
    return reading if told is None else replace(reading, repeats_positions=told)
