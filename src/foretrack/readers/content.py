"""The bytes of a file, within limits, and errors that name the file."""

import codecs
import io
import logging
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
from isal import igzip, isal_zlib

from foretrack.errors import InputError

log = logging.getLogger(__name__)

MOST_NAMED = 5
GZIP = b"\x1f\x8b"
LARGEST_BYTES = 2 * 2**30
# Real files shrink by 40 times at most, and a decompression bomb by 1,000.
LARGEST_EXPANSION = 200
ANY_EXPANSION_BYTES = 128 * 2**20
HEAD_BYTES = 4096
# A line, object or element takes a hundred bytes of memory or more, however short it is in the file.
_ANY_PIECES, _SHORTEST_PIECE, _SAMPLE_STEP = 4_000_000, 6, 101
_CHUNK_BYTES = 2**22


class UnrelatedFileError(InputError):
    """The file is empty or holds something else. In a folder, such a file is passed over."""


def report_passed_over(unrelated: Sequence[InputError]) -> None:
    for problem in unrelated[:MOST_NAMED]:
        log.warning("passed over %s", problem)
    if len(unrelated) > MOST_NAMED:
        log.warning("passed over %s files in all that hold no tracks", f"{len(unrelated):,}")


def gunzip(data: bytes, most: int = LARGEST_BYTES) -> bytes:
    """Decompress gzip, and return anything else as it is."""
    if not data.startswith(GZIP):
        return data
    packed, unpacked = io.BytesIO(data), io.BytesIO()
    try:
        with igzip.IGzipFile(fileobj=packed) as stream:  # type: ignore[no-untyped-call]
            while unpacked.write(stream.read(_CHUNK_BYTES)):
                limit = min(most, max(ANY_EXPANSION_BYTES, LARGEST_EXPANSION * packed.tell()))
                if unpacked.tell() > limit:
                    raise InputError(f"expands to over {limit >> 20:,} MiB, past the limit for its size")
    except (EOFError, OSError, isal_zlib.error):  # type: ignore[misc]
        raise InputError("the gzip data is cut short or damaged") from None
    return unpacked.getvalue()


def head(path: Path, decompressed: bool = True) -> bytes:
    if path.exists() and not path.is_file():
        raise InputError("is a pipe or device; save its content to a file first")
    with path.open("rb") as file:
        start = file.read(HEAD_BYTES)
    try:
        return zlib.decompressobj(31).decompress(start, HEAD_BYTES) if decompressed else start
    except zlib.error:
        return start


def load(path: Path) -> bytes:
    """The content of a file, decompressed, and without a byte-order mark."""
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"is over {LARGEST_BYTES >> 30} GiB; split it, or save it as Parquet")
    data = gunzip(path.read_bytes()).removeprefix(codecs.BOM_UTF8)
    if not data or data.isspace():
        raise UnrelatedFileError("the file is empty")
    sample = data[::_SAMPLE_STEP]
    if sum(map(sample.count, b"\n\r{[<")) > max(_ANY_PIECES // _SAMPLE_STEP, len(sample) // _SHORTEST_PIECE):
        raise InputError("is millions of lines, JSON objects or XML elements with next to nothing in them")
    return data


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the source's name before any error about its content."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"{source}:"):
            raise
        raise type(error)(f"{source}: {error}") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"{source}: is damaged or cannot be read ({cause})") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}") from None
