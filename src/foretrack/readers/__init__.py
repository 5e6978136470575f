"""Reading tracks and other tables from files and frames."""

from foretrack.readers.formats import read_file
from foretrack.readers.gathering import read, read_tracks
from foretrack.readers.numbers import parse_numbers
from foretrack.readers.options import ReadOptions
from foretrack.readers.reading import Reading
from foretrack.readers.sources import Source, expand
from foretrack.readers.tables import read_table
from foretrack.readers.times import parse_times

__all__ = [
    "ReadOptions",
    "Reading",
    "Source",
    "expand",
    "parse_numbers",
    "parse_times",
    "read",
    "read_file",
    "read_table",
    "read_tracks",
]
