"""Fixes kept between cycles, sorted by flight number and time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foretrack.arrays import Array, run_starts
from foretrack.tracks.schema import epoch_ms

# Further apart than any two times, in milliseconds.
_FLIGHTS_APART = 1 << 44


@dataclass(frozen=True)
class Ledger:
    """The table's ``flight_id`` is a flight's number, which sorts faster than its name."""

    table: pl.DataFrame

    def __getitem__(self, name: str) -> Array:
        return self.table[name].to_numpy()

    @cached_property
    def ms(self) -> Array:
        return epoch_ms(self.table)

    @cached_property
    def first(self) -> Array:
        return np.flatnonzero(run_starts(self["flight_id"]))

    @cached_property
    def last(self) -> Array:
        last: Array = np.append(self.first, self.table.height)[1:] - 1
        return last

    @cached_property
    def numbers(self) -> Array:
        numbers: Array = self["flight_id"][self.first]
        return numbers

    def for_rows(self, values: Array) -> Array:
        """A value for each flight, repeated for its rows."""
        return np.repeat(values, self.last - self.first + 1)

    @cached_property
    def _clock(self) -> Array:
        clock: Array = self.for_rows(np.arange(len(self.first)) * _FLIGHTS_APART) + self.ms
        return clock

    def row_at(self, ms: Array) -> Array:
        """Each flight's latest row at or before its own time, or else its first."""
        found = np.searchsorted(self._clock, np.arange(len(ms)) * _FLIGHTS_APART + ms, side="right") - 1
        return np.maximum(found, self.first)

    def rows_of(self, number: int) -> pl.DataFrame:
        begin, end = np.searchsorted(self["flight_id"], [number, number + 1])
        return self.table[begin:end]

    def newest(self, most: int, since_ms: int) -> Array:
        """Mark the rows since that time, or else about the newest ``most`` of them."""
        if len(self.ms) > most:
            since_ms = max(since_ms, int(np.quantile(self.ms[::101], 1 - most / len(self.ms))))
        return self.ms >= since_ms

    def extended(self, kept: Array, new: pl.DataFrame) -> "Ledger":
        """These rising rows of its own, and after each flight's rows its new ones."""
        places = np.searchsorted(self["flight_id"][kept], new["flight_id"].to_numpy(), side="right")
        order = np.insert(kept, places, np.arange(new.height) + self.table.height)
        return Ledger(pl.concat([self.table, new], rechunk=False)[order])
