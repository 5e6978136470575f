"""The clean fixes that live forecasts are made from: each flight's own past, and the flights ahead of it."""

import numpy as np
import polars as pl

from foretrack.arrays import run_starts
from foretrack.live.ledger import Ledger
from foretrack.tracks.schema import COLUMNS, DETAILS, REQUIRED, VELOCITY

# Older fixes are thinned to one in each step.
FULL_RATE_S, THINNED_STEP_S = 90, 20
# Past this many fixes the oldest go first, but every flight keeps its own last minutes.
MOST_ROWS, OWN_PAST_S = 200_000, 300
# A flight stays in the picture for no longer than this without a new position.
LONGEST_SILENCE_S = 600

_KEPT = ("flight_id", *REQUIRED, *VELOCITY, "onground", *DETAILS)


class Traffic:
    def __init__(self, memory_s: float) -> None:
        self._memory_ms = round(memory_s * 1000)
        self.ledger = Ledger(
            pl.DataFrame(schema={name: COLUMNS[name] for name in _KEPT} | {"flight_id": pl.Int64})
        )

    def take(self, fixes: pl.DataFrame, now_ms: int) -> None:
        """Add clean fixes that are sorted by flight number and time."""
        ledger = self.ledger
        last_ms = ledger.ms[ledger.last]
        age_ms = ledger.for_rows(last_ms) - ledger.ms
        present = ledger.for_rows(last_ms >= now_ms - LONGEST_SILENCE_S * 1000)
        kept = ledger.newest(MOST_ROWS, now_ms - self._memory_ms) | (present & (age_ms <= OWN_PAST_S * 1000))
        sampled = run_starts(ledger.ms // (THINNED_STEP_S * 1000)) | run_starts(ledger["flight_id"])
        kept &= sampled | (age_ms <= np.where(present, FULL_RATE_S * 1000, 0))
        self.ledger = ledger.extended(np.flatnonzero(kept), fixes.select(_KEPT))
