"""From what the user names to a list of files."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson

from foretrack.errors import InputError
from foretrack.files import read_within

# A path, folder or glob, a Polars or pandas frame, or a list of these. pandas is not a dependency.
Source = Any

STORE_MARK = "_foretrack_store.json"
STORE_FORMAT = 1
LARGEST_MARK = 2**20
RECORDED_PART = "recording-????????T??????-*.parquet"
_NOT_DATA = re.compile(r"^[._]|^(readme|licen[cs]e)\b|\.(md|html|png|jpe?g|pdf|ttf|py|pyc|partial)$", re.I)


def is_path(source: Source) -> bool:
    return isinstance(source, str | os.PathLike)


def listed(source: Source) -> list[Source]:
    is_many = isinstance(source, list | tuple | Iterator)
    return [each for part in source for each in listed(part)] if is_many else [source]


def expand(sources: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The files that these paths, folders and globs name, each once. Folders are read at any depth."""
    files: dict[str, Path] = {}
    for source in listed(sources):
        found = list(_files(os.fspath(source)))
        if not found:
            raise InputError(f"{source}: holds no files to read")
        for file in found:
            files.setdefault(os.path.normpath(file.absolute()), file)
    return list(files.values())


def _files(source: str) -> Iterator[Path]:
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser fails on a file named ~4ca7b3)
    # A name that exists is never a pattern, whatever brackets it has.
    if source and os.path.exists(path):  # noqa: PTH110 (Path.exists fails on a name that is too long)
        matches = [path]
    else:
        matches = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
        if not source or not matches:
            raise InputError(f"{source or repr(source)}: no such file or folder")
        matches = [match for match in matches if match.name != STORE_MARK]
    for match in matches:
        yield from _walk(match) if match.is_dir() else [match]


def _walk(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        if STORE_MARK in names:
            _check_store(Path(parent, STORE_MARK))
        folders[:] = sorted(name for name in folders if name[0] not in "._")
        files = (Path(parent, name) for name in sorted(names) if not _NOT_DATA.search(name))
        yield from filter(Path.is_file, files)


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename}: {error.strerror}")


def _check_store(mark: Path) -> None:
    try:
        is_newer = orjson.loads(read_within(mark, LARGEST_MARK, "a mark"))["format_version"] > STORE_FORMAT
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{mark}: is damaged, so the store's format is unknown") from None
    if is_newer:
        raise InputError(f"{mark.parent}: this store has a newer format; upgrade Foretrack to read it")
