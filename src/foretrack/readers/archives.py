"""Tar archives of readsb traces, such as adsb.lol's days. They are streamed, and nothing is unpacked."""

import gzip
import io
import logging
import re
import tarfile
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, product, takewhile
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import polars as pl

from foretrack.errors import InputError
from foretrack.progress import Advance, task
from foretrack.readers.content import GZIP
from foretrack.readers.traces import LARGEST_TRACE, plain_size, read_traces

log = logging.getLogger(__name__)

BATCH_BYTES = 32 * 2**20
FOLDERS_IN_A_DAY = 256
_BUFFER_BYTES = 2**20
_BATCH_FILES = 10_000
_DAMAGE = (
    tarfile.TarError,
    EOFError,
    ValueError,
    OverflowError,
    RecursionError,
    gzip.BadGzipFile,
    zlib.error,
)
_PART = re.compile(r"(.+\.tar)\.[a-z]{2}")
_NOT_A_PART = (".gz", ".xz", ".bz", ".lz")
_TRACE = re.compile(r"(?:^|/)trace_(?:full|recent)_~?[0-9a-f]{4}([0-9a-f]{2})\.json(?:\.gz)?$", re.IGNORECASE)
_DAY = re.compile(r"v\d{4}\.\d\d\.\d\d-planes-readsb-(?!mlatonly)")


def is_archive(path: Path, head: bytes) -> bool:
    """``head`` is the file's start, gunzipped. Later parts of a split archive show only by their names."""
    return head[257:262] == b"ustar" or _is_part(path)


def _is_part(path: Path) -> bool:
    return _PART.fullmatch(path.name) is not None and path.suffix not in _NOT_A_PART


def archive_parts(path: Path) -> tuple[Path, ...]:
    """``NAME.tar.aa``, ``NAME.tar.ab`` and so on, up to the first that is missing."""
    if not _is_part(path):
        return (path,)
    named = (path.with_suffix("." + "".join(letters)) for letters in product(ascii_lowercase, repeat=2))
    parts = tuple(takewhile(Path.is_file, named))
    if not parts:
        raise InputError(f"{path}: is part of a split archive, whose first part {path.stem}.aa is missing")
    return parts


def read_archive(parts: Sequence[Path]) -> pl.DataFrame:
    archive, damaged = Archive(parts), list[str]()

    def files(advance: Advance) -> Iterator[tuple[str, bytes]]:
        for batch in archive.batches():
            yield from batch
            advance(archive.bytes_read / archive.size)

    with task(archive.name) as advance:
        tracks = read_traces(files(advance), damaged)
    if faults := archive.faults(damaged):
        log.warning("%s is partial: %s", archive.name, faults)
    return tracks


@dataclass
class Batch:
    """Some traces, by name. Of a plain tar it holds only their places, which are cheap to hand over."""

    parts: list[Path]
    files: list[tuple[str, bytes | range]] = field(default_factory=list)

    def __iter__(self) -> Iterator[tuple[str, bytes]]:
        with io.BufferedReader(_Chain(self.parts), _BUFFER_BYTES) as stream:
            for name, content in self.files:
                if isinstance(content, range):
                    stream.seek(content.start)
                    yield name, stream.read(len(content))
                else:
                    yield name, content


class Archive:
    def __init__(self, parts: Sequence[Path]) -> None:
        self.parts = [part.absolute() for part in parts]
        self.name = parts[0].stem if _is_part(parts[0]) else parts[0].name
        self.size = sum(part.stat().st_size for part in parts)
        self.bytes_read = 0
        self.whole = False
        self._place: range | None = None
        self._folders: set[str] = set()

    def batches(self) -> Iterator[Batch]:
        """The traces, still gzipped, in batches of a bounded plain size."""
        batch, size = Batch(self.parts), 0
        for name, content in self.files(_TRACE):
            self._folders.add(name[1].lower())
            batch.files.append((name.string, self._place or content))
            size += max(min(plain_size(content), LARGEST_TRACE), len(content))
            if size >= BATCH_BYTES or len(batch.files) >= _BATCH_FILES:
                yield batch
                batch, size = Batch(self.parts), 0
        if batch.files:
            yield batch

    def faults(self, damaged: Sequence[str] = ()) -> str:
        """What was wrong, once ``batches`` has run out. Empty for a whole archive."""
        faults = []
        if not self.whole:
            cause = (
                "a part is missing, cut short or damaged" if _is_part(self.parts[0]) else "it is cut short"
            )
            faults.append(f"{cause}, so reading stopped after {self.bytes_read:,} bytes")
        if not self._folders:
            faults.append("it holds no readsb traces")
        elif _DAY.match(self.name) and len(self._folders) < FOLDERS_IN_A_DAY:
            faults.append(f"it holds {len(self._folders)} of a day's {FOLDERS_IN_A_DAY} folders of traces")
        if damaged:
            faults.append(f"{len(damaged):,} of its traces could not be read, such as {damaged[0]}")
        return "; ".join(faults)

    def files(self, wanted: re.Pattern[str]) -> Iterator[tuple[re.Match[str], bytes]]:
        """The files whose names match, up to the first damage. ``whole`` then tells whether there was any."""
        with _Chain(self.parts) as chain:
            stream: Any = io.BufferedReader(chain, _BUFFER_BYTES)
            if is_packed := stream.peek(2).startswith(GZIP):
                stream = gzip.GzipFile(fileobj=stream)
            bounded: Any = _Bounded(stream)
            try:
                with tarfile.TarFile(fileobj=bounded) as tar:
                    for member in _members(tar):
                        if name := wanted.search(member.name):
                            content = _content(tar, member)
                            start = member.offset_data
                            self._place = None if is_packed else range(start, start + len(content))
                            self.bytes_read = chain.tell()
                            yield name, content
                # tarfile stops silently at a cut or damaged header. A whole archive ends with an empty one.
                self.whole = bounded.last_read == bytes(tarfile.BLOCKSIZE)
            except _DAMAGE:
                return


def _members(tar: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    """The plain files, without the list of all of them that ``tarfile`` would keep."""
    while member := tar.next():
        tar.members.clear()  # type: ignore[attr-defined]
        if member.size < 0:
            raise tarfile.ReadError("a member has a negative size")
        if member.isfile() and not member.issparse():
            yield member


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    """Empty, and so damaged to its parser, if larger than any true file of its kind."""
    if member.size > LARGEST_TRACE or tar.fileobj is None:
        return b""
    # A member's data follows its header. ``extractfile`` would add a third to the time for small files.
    content = tar.fileobj.read(member.size)
    if len(content) < member.size:
        raise EOFError
    return content


class _Bounded:
    """Refuses huge reads, since ``tarfile`` loads an extended header whole, whatever size it claims."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._read, self.seek, self.tell = stream.read, stream.seek, stream.tell
        self.last_read = b""

    def read(self, size: int) -> bytes:
        if not 0 <= size <= LARGEST_TRACE:
            raise tarfile.ReadError("a header is too large")
        self.last_read = self._read(size)
        return self.last_read


class _Chain(io.RawIOBase):
    """Files end to end, as one."""

    def __init__(self, parts: Sequence[Path]) -> None:
        self._parts = parts
        self._starts = [0, *accumulate(part.stat().st_size for part in parts)]
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._starts[-1])[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        index = bisect_right(self._starts, self._position) - 1
        if index == len(self._parts):
            return 0
        with self._parts[index].open("rb", buffering=0) as part:
            part.seek(self._position - self._starts[index])
            count = part.readinto(buffer) or 0
        self._position += count
        return count
