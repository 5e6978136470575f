"""Array helpers for tables whose rows are grouped in consecutive runs, such as flights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def run_starts(values: Array) -> Array:
    """Mark each element that differs from the one before it, and the first."""
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def latest(marked: Array) -> Array:
    """For each element, the index of the latest marked one at or before it; 0 before the first mark."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), 0))


def previous(values: Array) -> Array:
    """Shift by one row. The first row is its own predecessor."""
    return np.concatenate([values[:1], values[:-1]])


def spread_out(counts: Array) -> tuple[Array, Array]:
    """Give element ``i`` ``counts[i]`` rows. Returns each row's ``i`` and its rank among those rows."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
