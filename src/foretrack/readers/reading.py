"""Tracks as they were read, with an account of what was left out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from foretrack.tracks.schema import COLUMNS, REQUIRED


@dataclass(frozen=True)
class Reading:
    tracks: pl.DataFrame
    files: list[Path] = field(default_factory=list)
    dropped: dict[str, int] = field(default_factory=dict)
    """Counts by reason, worded to follow a number: ``rows without a position``."""
    repeats_positions: bool = False
    """Whether the source goes on repeating a position after it loses contact with the aircraft."""
    polled: bool = False
    """Whether another file of this source may hold the same fix again."""

    def with_tracks(self, tracks: pl.DataFrame) -> "Reading":
        return replace(self, tracks=tracks)

    def without(self, unwanted: pl.Expr | pl.Series, reason: str) -> "Reading":
        """Drop these rows, and count them. A row whose flag is null stays."""
        flags = self.tracks.select(unwanted).to_series().fill_null(False)
        if not flags.any():
            return self
        return self.with_tracks(self.tracks.filter(~flags)).counting({reason: int(flags.sum())})

    def counting(self, dropped: dict[str, int]) -> "Reading":
        return replace(self, dropped=dict(Counter(self.dropped) + Counter(dropped)))

    def summary(self) -> str:
        source = f" from {len(self.files):,} file{'s' * (len(self.files) > 1)}" if self.files else ""
        account = f"read {self.tracks.height:,} position{'s' * (self.tracks.height != 1)}{source}"
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.dropped.items())
        return f"{account}; dropped {reasons}" if reasons else account


def no_tracks() -> pl.DataFrame:
    return pl.DataFrame(schema={name: COLUMNS[name] for name in ("flight_id", *REQUIRED)})


def combine(readings: Sequence[Reading]) -> Reading:
    """One reading that holds the rows of all, in order."""
    tables = [reading.tracks for reading in readings if reading.tracks.height]
    tracks = pl.concat(tables, how="diagonal") if tables else no_tracks()
    return Reading(
        tracks.select(name for name in COLUMNS if name in tracks.columns),
        [file for reading in readings for file in reading.files],
        dict(sum((Counter(reading.dropped) for reading in readings), Counter[str]())),
        any(reading.repeats_positions for reading in readings),
        any(reading.polled for reading in readings),
    )
