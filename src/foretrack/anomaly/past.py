"""What a live run keeps from its earlier cycles, so that it judges each fix once."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from foretrack.arrays import Array


class _Shelf:
    """Rows of values under rising serial numbers. New ones wait in ``pending``, so that threads can read."""

    def __init__(self) -> None:
        self.serials = np.zeros(0, np.int64)
        self.pending: list[tuple[Array, Array]] = []
        self._buffer, self._start = np.zeros((0, 0), np.float32), 0

    @property
    def values(self) -> Array:
        return self._buffer[self._start : self._start + len(self.serials)]

    def settle(self, first_new: int, first_kept: int) -> None:
        gone = int(np.searchsorted(self.serials, first_kept))
        self.serials, self._start = self.serials[gone:], self._start + gone
        if not self.pending:
            return
        serials, values = (np.concatenate(part) for part in zip(*self.pending, strict=True))
        self.pending = []
        new = np.flatnonzero(serials >= first_new)
        new = new[np.argsort(serials[new])]
        held = len(self.serials)
        if self._start + held + len(new) > len(self._buffer) or not len(self._buffer):
            roomier = np.empty((2 * (held + len(new)), values.shape[1]), np.float32)
            roomier[:held] = self.values.reshape(held, values.shape[1])
            self._buffer, self._start = roomier, 0
        self.serials = np.append(self.serials, serials[new])
        self.values[held:] = values[new]


class Memory:
    """Values worked out at a fix, under a topic and the fix's serial number."""

    def __init__(self) -> None:
        self._shelves: dict[Hashable, _Shelf] = {}

    def recall(self, topic: Hashable, serials: Array, work: Callable[[Array], Array]) -> Array:
        """A row for each serial. ``work`` takes the indexes of those that are not known, and gives their rows."""
        shelf = self._shelves.setdefault(topic, _Shelf())
        place = np.searchsorted(shelf.serials, serials)
        known = place < len(shelf.serials)
        known[known] = shelf.serials[place[known]] == serials[known]
        worked = work(np.flatnonzero(~known))
        shelf.pending.append((serials[~known], worked))
        values = np.empty((len(serials), worked.shape[1]), np.float32)
        values[~known] = worked
        if known.any():
            values[known] = shelf.values.take(place[known], axis=0)
        return values

    def settle(self, first_new: int, first_kept: int) -> None:
        """End a cycle: keep what was worked out for its own fixes, and forget the fixes before ``first_kept``."""
        for shelf in self._shelves.values():
            shelf.settle(first_new, first_kept)


@dataclass(frozen=True)
class Past:
    """A value for each row: its fix's serial number, whether it came in this cycle, and else its own score."""

    serial: Array
    fresh: Array
    score: Array
    memory: Memory

    def __getitem__(self, rows: Array) -> "Past":
        return Past(self.serial[rows], self.fresh[rows], self.score[rows], self.memory)
