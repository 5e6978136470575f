"""Marked fixes, gathered into episodes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foretrack.anomaly.evidence import Evidence
from foretrack.arrays import Array, previous

# An episode is over once its flight has gone this long without a marked fix.
QUIET_S = 300


@dataclass(frozen=True)
class Episodes:
    """Episodes of one kind. ``marked`` are the rows of the evidence at which the condition held."""

    kind: str
    marked: Array
    first: Array
    last: Array
    reasons: Sequence[str | None]


def runs(evidence: Evidence, marked: Array) -> tuple[Array, Array]:
    """Where in these rising rows each episode begins and ends."""
    ms, flight = evidence.ms[marked], evidence.flight[marked]
    begins = (flight != previous(flight)) | (ms - previous(ms) > QUIET_S * 1000)
    begins[:1] = True
    first = np.flatnonzero(begins)
    return first, np.append(first, len(marked))[1:] - 1


def soon_after(evidence: Evidence, rows: Array, marked: Array, seconds: float) -> Array:
    """Mark the rows that come at most so long after one of the rising ``marked`` rows of their flight."""
    if not len(marked):
        return np.zeros(len(rows), bool)
    last = marked[np.maximum(np.searchsorted(marked, rows, side="right") - 1, 0)]
    same = (last <= rows) & (evidence.flight[last] == evidence.flight[rows])
    after: Array = same & (evidence.ms[rows] - evidence.ms[last] <= seconds * 1000)
    return after


def about(value: float, step: float) -> str:
    """A size for reading, such as ``2,100``."""
    return f"{max(round(abs(value) / step), 1) * step:,g}"
