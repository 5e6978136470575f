"""Writing files so that a reader sees the old one or the whole new one, and reading small ones."""

import errno
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from foretrack.errors import InputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def check_apart(outputs: Iterable[Path | None], *inputs: str | Path | Sequence[str | Path] | None) -> None:
    """Refuse outputs that would replace an input, or each other."""
    groups = ([given] if isinstance(given, str | Path) else given for given in inputs if given)
    taken = {Path(name).resolve() for group in groups for name in group}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise InputError(f"{path}: is named twice, and writing would replace it; choose another name")
        taken.add(path.resolve())


def check_writable(path: Path) -> None:
    """Refuse a destination before long work is done for it."""
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")


def read_within(path: Path, most_bytes: int, what: str) -> bytes:
    """A file's bytes. A pipe or device states no size, so they are counted too."""
    if path.stat().st_size <= most_bytes:
        with path.open("rb") as file:
            if len(content := file.read(most_bytes + 1)) <= most_bytes:
                return content
    size = f"{most_bytes >> 20} MiB" if most_bytes >> 20 else f"{most_bytes >> 10} KiB"
    raise InputError(f"{path}: is over {size}, the limit for {what}")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces ``path`` when the block succeeds."""
    check_writable(path)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        yield partial
        partial.replace(path)
    except Exception as error:
        # Polars tells of a full disk only in the text of an error of its own.
        told = re.search(r"\(os error (\d+)\)", str(error))
        number = int(told[1]) if told else getattr(error, "errno", None)
        if number in _NO_ROOM:
            raise OSError(number, os.strerror(number), str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)
