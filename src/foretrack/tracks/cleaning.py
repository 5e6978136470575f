"""From raw fixes to clean flights."""

from dataclasses import dataclass

import polars as pl

from foretrack.arrays import Array
from foretrack.tracks.faults import find_faults
from foretrack.tracks.legs import split_legs


@dataclass(frozen=True)
class Cleaned:
    """Flights sorted by id and time, with an account of what was removed."""

    tracks: pl.DataFrame
    removed: dict[str, int]
    flights_with_jumps: pl.Series

    def summary(self) -> str:
        return ", ".join(f"{count:,} {what}" for what, count in self.removed.items() if count)


def clean(tracks: pl.DataFrame) -> Cleaned:
    """Split legs, drop repeated, stale and jumping fixes, and blank altitude spikes."""
    tracks = split_legs(tracks)
    faults = find_faults(tracks)
    removed = {
        "repeated times": int(faults.repeated_time.sum()),
        "stale positions": int(faults.stale_position.sum()),
        "position jumps": int(faults.position_jump.sum()),
        "altitude spikes": int(faults.altitude_spike.sum()),
    }
    jumped = tracks["flight_id"].filter(faults.position_jump).unique()
    return Cleaned(without_faults(tracks, faults.sound, faults.altitude_spike), removed, jumped)


def without_faults(tracks: pl.DataFrame, sound: Array, spike: Array) -> pl.DataFrame:
    return tracks.with_columns(tracks["altitude"].set(pl.Series(spike), None)).filter(sound)
