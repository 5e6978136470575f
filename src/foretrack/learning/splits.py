"""Choosing the flights that are held out from training, and grouping them to calibrate on."""

import numpy as np

from foretrack.arrays import Array

DAY_MS = 86_400_000
FEWEST_DAYS = 10
EVERY_NTH_DAY = 8
LATEST_SHARE = 0.2
SEASON_FLIGHTS = 500


def held_out(start_ms: Array, beside_validation: bool = False) -> Array:
    """Mark whole flights by when they start.

    Every eighth day is held out, so that each season and weekday is on both sides. With under ten days
    it is the latest fifth of the flights, or none if there is validation data besides.
    """
    days, day_of = np.unique(start_ms // DAY_MS, return_inverse=True)
    if len(days) >= FEWEST_DAYS:
        marked: Array = day_of % EVERY_NTH_DAY == EVERY_NTH_DAY - 1
        return marked
    marked = np.zeros(len(start_ms), bool)
    if not beside_validation:
        marked[np.argsort(start_ms, kind="stable")[int((1 - LATEST_SHARE) * len(start_ms)) :]] = True
    return marked


def seasons(ms: Array, flight: Array) -> list[Array]:
    """Marks on all rows, and on those of each season with enough flights. Calm months must not hide a stormy one."""
    season = (ms.astype("datetime64[ms]").astype("datetime64[M]").astype(int) + 1) % 12 // 3
    marks = (season == each for each in range(4))
    return [
        np.ones(len(ms), bool),
        *(mark for mark in marks if len(np.unique(flight[mark])) >= SEASON_FLIGHTS),
    ]
