"""The flights that an experiment uses."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from foretrack.errors import InputError
from foretrack.readers import Reading, ReadOptions, expand, read_tracks
from foretrack.tracks.airports import airports
from foretrack.tracks.schema import column

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Data:
    """``files`` holds the paths under each key of the config, such as ``tracks`` or ``plans``."""

    files: dict[str, list[str]]
    airports: Sequence[str] = ()
    region: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)

    def read(self, key: str) -> Reading | None:
        if key not in self.files:
            return None
        reading = read_tracks(self.files[key], self.files.get("flights"), self.reading)
        return reading.with_tracks(flown_between(reading.tracks, self.airports))

    def fingerprint(self) -> str:
        """Changes with the files' contents, and not with where they lie."""
        digest = hashlib.sha256(repr(replace(self, files={})).encode())
        for key, paths in sorted(self.files.items()):
            digest.update(key.encode())
            for path in expand(paths):
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()


def check_airports(codes: Sequence[str]) -> None:
    for code in codes:
        if code.upper() not in airports().by_code:
            raise InputError(f"{code!r} is not an airport's IATA or ICAO code")


def flown_between(tracks: pl.DataFrame, codes: Sequence[str]) -> pl.DataFrame:
    """The flights whose given origin and destination are both among the airports. Without any, all flights."""
    if not codes:
        return tracks
    check_airports(codes)
    wanted = set(airports().find(pl.Series(codes)))
    spellings = [code for code, index in airports().by_code.items() if index in wanted]
    ends = pl.DataFrame([column(tracks, name) for name in ("flight_id", "origin", "destination")])
    among = pl.col("origin", "destination").str.to_uppercase().is_in(spellings).any().over("flight_id")
    kept = tracks.filter(ends.select(pl.all_horizontal(among)).to_series())
    if kept.is_empty():
        raise InputError(
            f"no flight has both its origin and its destination among {', '.join(codes)}; "
            "give a table of flights, or choose them by their tracks with 'foretrack ingest --between'"
        )
    counts = (f"{table['flight_id'].n_unique():,}" for table in (kept, tracks))
    log.info("%s of %s flights are between the airports.", *counts)
    return kept
