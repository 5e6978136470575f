"""Files that are read again when they change."""

import logging
import os
import threading
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Generic, TypeVar

from foretrack.errors import ForetrackError, InputError
from foretrack.live.failures import FAILURES
from foretrack.readers import expand

log = logging.getLogger(__name__)

Value = TypeVar("Value")
# Text files whose format does not show whether they are whole.
_LINE_SUFFIXES = (".csv", ".tsv", ".txt", ".so6")
_CUT_SHORT = "the last line is incomplete"


class Watched(Generic[Value]):
    """What ``read`` makes of some files, folders or globs. A bad first version raises its error.

    A later version is read once it has stayed the same between two polls. If it is bad, the last good one stands.
    """

    def __init__(self, role: str, sources: Sequence[str | Path], read: Callable[[], Value]) -> None:
        self.role, self._sources, self._read = role, sources, read
        self.is_file = bool(sources)
        self.error: str | None = None
        self.notices: list[str] = []
        self._whole: set[Path] = set()
        self._seen = self._tried = self._signature()
        self._waiting: list[Value] = [self._load(is_first=True)]
        self.read_at = datetime.now(UTC)

    def poll(self) -> None:
        before, self._seen = self._seen, self._signature()
        if self._seen != before or self._seen == self._tried:
            return
        self._tried = self._seen
        try:
            value = self._load(is_first=False)
        except FAILURES as error:
            self._fail(error)
        else:
            if self._signature() == self._tried:
                self._waiting = [value]

    def deliver(self, use: Callable[[Value], None]) -> None:
        """Hand over a version that has not been used yet."""
        if not self._waiting:
            return
        try:
            use(self._waiting.pop())
        except FAILURES as error:
            self._fail(error)
        else:
            self.error, self.read_at = None, datetime.now(UTC)

    def _fail(self, error: BaseException) -> None:
        is_known = isinstance(error, ForetrackError | OSError)
        self.error = str(error) if is_known else f"the {self.role} cannot be used ({error!r})"
        log.warning("%s; the last good %s stand", self.error, self.role, exc_info=not is_known)

    def _signature(self) -> object:
        try:
            found = ((path, path.stat()) for path in expand(self._sources))
            return [
                (path, each.st_ino, each.st_mtime_ns, each.st_ctime_ns, each.st_size) for path, each in found
            ]
        except (InputError, OSError) as error:
            return str(error)

    def _load(self, is_first: bool) -> Value:
        files = expand(self._sources)
        whole = {path for path in files if path.suffix.lower() in _LINE_SUFFIXES and _ends_a_line(path)}
        if cut := sorted(self._whole.intersection(files) - whole):
            raise InputError(f"{cut[0]}: seems half-written, as it no longer ends with a line break")
        with _Warnings() as warnings:
            value = self._read()
        if not is_first and (short := [notice for notice in warnings if _CUT_SHORT in notice]):
            raise InputError(f"{short[0].partition(_CUT_SHORT)[0]}seems half-written, as {_CUT_SHORT}")
        self._whole, self.notices = whole, warnings
        return value


def _ends_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
        return file.read(1) in (b"\n", b"\r")


class _Warnings(logging.Handler):
    """The warnings of this thread."""

    def __enter__(self) -> list[str]:
        self._thread, self._messages = threading.get_ident(), list[str]()
        self.setLevel(logging.WARNING)
        logging.getLogger("foretrack").addHandler(self)
        return self._messages

    def __exit__(self, *_: object) -> None:
        logging.getLogger("foretrack").removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self._messages.append(record.getMessage())
