"""Tracks as a detector needs them: the clean fixes, beside the faults that cleaning would erase."""

from functools import cached_property

import numpy as np
import polars as pl

from foretrack.anomaly.past import Past
from foretrack.arrays import Array, previous
from foretrack.tracks.cleaning import without_faults
from foretrack.tracks.faults import find_faults, flight_starts
from foretrack.tracks.fixes import Fixes
from foretrack.tracks.legs import split_legs
from foretrack.tracks.schema import epoch_ms, numbers, on_ground

# A dive is steep at every step, where a spike is steep once each way.
PLUNGE_FT_PER_MIN = (3000, 70_000)
PLUNGE_STEPS = 3


class Evidence:
    """``tracks`` holds every fix, sorted into legs. Row ``i`` of ``fixes`` is row ``kept[i]`` of it.

    With a ``past``, the tracks are in legs already, and only their fresh rows are still to be judged.
    """

    def __init__(
        self, tracks: pl.DataFrame, repeats_positions: bool = False, past: Past | None = None
    ) -> None:
        self.tracks, self.past = tracks if past else split_legs(tracks), past
        self.repeats_positions = repeats_positions
        self.faults = faults = find_faults(self.tracks)
        self.starts = flight_starts(self.tracks)
        self.first = np.flatnonzero(self.starts)
        self.flight = np.cumsum(self.starts, dtype=np.int32) - 1
        self.ms = epoch_ms(self.tracks)
        self.sound = faults.sound
        self.kept = np.flatnonzero(self.sound)

    @cached_property
    def plunging(self) -> Array:
        """Mark the rows that end several steep steps in one direction."""
        altitude = numbers(self.tracks, "altitude")
        marked = np.zeros(len(altitude), bool)
        rows = np.flatnonzero(self.sound & ~np.isnan(altitude))
        altitude, ms, flight = altitude[rows], self.ms[rows], self.flight[rows]
        rate = (altitude - previous(altitude)) * 60_000 / np.maximum(ms - previous(ms), 1)
        steep = (np.abs(rate) > PLUNGE_FT_PER_MIN[0]) & (np.abs(rate) < PLUNGE_FT_PER_MIN[1])
        way = np.sign(rate) * steep * (flight == previous(flight))
        ends = np.flatnonzero(way)
        steps = way[np.maximum(ends[:, None] - np.arange(PLUNGE_STEPS), 0)]
        marked[rows[ends[np.abs(steps.sum(axis=1)) == PLUNGE_STEPS]]] = True
        return marked

    @cached_property
    def fixes(self) -> Fixes:
        """As ``clean`` leaves them, but with the altitudes of a dive."""
        return Fixes(without_faults(self.tracks, self.sound, self.faults.altitude_spike & ~self.plunging))

    @cached_property
    def aloft(self) -> Array:
        """Mark the clean fixes that report an altitude and are not flagged as on the ground."""
        tracks = self.fixes.tracks
        marked: Array = ~np.isnan(numbers(tracks, "altitude")) & ~on_ground(tracks)
        return marked

    def by_flight(self, rows: Array, scores: Array) -> Array:
        """Each flight's highest score, or minus infinity where none of the rows is its own."""
        peak = np.full(len(self.first), -np.inf)
        np.maximum.at(peak, self.flight[rows], scores.astype(float))
        return peak
