"""Confidence intervals that respect how errors cluster: a stormy day is bad for all its flights."""

import numpy as np

from foretrack.arrays import Array
from foretrack.learning.splits import DAY_MS

FEWEST_DAYS = 3
MOST_BLOCKS = 1000


def blocks(start_ms: Array, scored: Array) -> tuple[Array, str]:
    """Each flight's block for resampling: its UTC day, or itself if the ``scored`` flights span too few days."""
    day = start_ms // DAY_MS
    if len(np.unique(day[scored])) >= FEWEST_DAYS:
        return day, "day"
    return np.arange(len(day)) % MOST_BLOCKS, "flight"


def mean_interval(values: Array, block: Array) -> tuple[float | None, float | None]:
    """The 95% bootstrap interval of the mean. A single block gives none."""
    index = np.unique(block, return_inverse=True)[1]
    sums, counts = np.bincount(index, values), np.bincount(index)
    if len(counts) < 2:
        return None, None
    drawn = np.random.default_rng(0).integers(len(counts), size=(1000, len(counts)))
    low, high = np.quantile(sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1), [0.025, 0.975])
    return float(low), float(high)
