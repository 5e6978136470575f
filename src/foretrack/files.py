"""Writing files so that a reader sees the old one or the whole new one."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from foretrack.errors import InputError


def check_writable(path: Path, others: Iterable[str | Path | None] = ()) -> None:
    """Refuse a destination before long work is done for it. ``others`` are the files that it must not replace."""
    if any(other and Path(other).resolve() == path.resolve() for other in others):
        raise InputError(f"{path}: is named twice, and writing would replace it; choose another name")
    if path.is_dir():
        raise InputError(f"{path}: is a folder; name a file")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces ``path`` when the block succeeds."""
    check_writable(path)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
