"""When forecasts are issued, and from which fix."""

import numpy as np

from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.tracks.fixes import Fixes

MOST_FORECASTS = 20_000_000


def issue(fixes: Fixes, at_ms: int | None = None, every_ms: int | None = None) -> tuple[Array, Array]:
    """The last fix of each forecast and its time of issue, sorted by flight and time."""
    if at_ms is None and every_ms is None:
        return fixes.last, fixes.ms[fixes.last]
    until = fixes.current_until(fixes.tracked_for_ms)
    if every_ms is None:
        rows = np.flatnonzero((fixes.ms <= at_ms) & (until >= at_ms))
        return rows, np.full(len(rows), at_ms)
    if (until - fixes.ms).sum() / every_ms > MOST_FORECASTS:
        raise InputError(f"that is over {MOST_FORECASTS:,} forecasts, the limit; issue them less often")
    return fixes.ticks(every_ms, until)
