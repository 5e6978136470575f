"""Clean flights, prepared so that a model's inputs can be cut from them at any fix."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from foretrack.arrays import Array, latest, run_starts
from foretrack.forecast.countries import countries
from foretrack.forecast.frames import Frames
from foretrack.forecast.spec import Spec
from foretrack.geo import EARTH_RADIUS_KM
from foretrack.tracks.airports import airports
from foretrack.tracks.fixes import Fixes
from foretrack.tracks.schema import DETAILS, column

SHORTEST_HISTORY_S = 10
FEWEST_FIXES = 3
_CHUNK = 1 << 16


@dataclass(frozen=True)
class Details:
    """What was known of a flight at each fix: row ``of_fix[i]`` of ``table`` and of the airport indexes."""

    of_fix: Array
    table: pl.DataFrame
    origin: Array
    destination: Array
    address: pl.Series

    @cached_property
    def country(self) -> pl.Series:
        """Looked up only for the models that use it."""
        return countries(self.address, self.table["registration"])


def details_of(fixes: Fixes) -> Details:
    """A detail holds from the fix that reports it, never earlier."""
    changes = fixes.starts.copy()
    for name in set(DETAILS) & set(fixes.tracks.columns):
        changes |= run_starts(fixes.tracks[name].rle_id().to_numpy())
    rows = np.flatnonzero(changes)
    columns = []
    for name in DETAILS:
        values = column(fixes.tracks, name)[rows]
        known = latest(fixes.starts[rows] | values.is_not_null().to_numpy())
        columns.append(values[known].str.strip_chars().str.to_uppercase())
    table = pl.DataFrame(columns)
    ends = {}
    for name in ("origin", "destination"):
        ends[name] = np.full(len(rows), -1)
        if table[name].null_count() < len(rows):
            ends[name] = airports().find(table[name])
            codes = airports().icao.gather(pl.Series(ends[name]).replace(-1, None))
            table = table.with_columns(codes.alias(name))
    table = table.with_columns(airline=pl.col("callsign").str.extract(r"^([A-Z]{3})\d"))
    of_fix, address = np.cumsum(changes, dtype=np.int32) - 1, column(fixes.tracks, "icao24")[rows]
    return Details(of_fix, table, ends["origin"], ends["destination"], address)


class Scene:
    def __init__(self, fixes: Fixes, spec: Spec) -> None:
        self.fixes = fixes
        self.spec = spec
        self._codes: dict[str, Array] = {}

    def with_spec(self, spec: Spec) -> "Scene":
        """The same flights for another model with the same baseline, sharing what has been prepared."""
        assert spec.baseline_s == self.spec.baseline_s
        scene = copy(self)
        scene.spec, scene._codes = spec, {}
        return scene

    @cached_property
    def state(self) -> Array:
        """A row a fix: position (km from the Earth's centre), altitude (1,000 ft), and their rates a second."""
        fixes = self.fixes
        state = np.empty((len(fixes), 8), np.float32)
        state[:, :3] = fixes.position * EARTH_RADIUS_KM
        state[:, 3] = np.nan_to_num(fixes.altitude) / 1000
        for start in range(0, len(fixes), _CHUNK):
            rows = np.arange(start, min(start + _CHUNK, len(fixes)))
            motion = fixes.motion(rows, self.spec.baseline_s)
            state[start : start + _CHUNK, 4:7] = motion.direction * motion.km_per_s[:, None]
            state[start : start + _CHUNK, 7] = motion.ft_per_s / 1000
        return state

    @cached_property
    def seasoned(self) -> Array:
        """Mark the fixes that have an altitude, and enough history for a learned model."""
        fixes = self.fixes
        long_enough = fixes.ms - fixes.ms[fixes.history_start] >= SHORTEST_HISTORY_S * 1000
        many_enough = np.arange(len(fixes)) - fixes.history_start >= FEWEST_FIXES - 1
        marked: Array = long_enough & many_enough & ~np.isnan(fixes.altitude)
        return marked

    @cached_property
    def details(self) -> Details:
        return details_of(self.fixes)

    def _coded(self, name: str) -> Array:
        if name not in self._codes:
            words = self.spec.vocabulary.get(name, [])
            values = self.details.country if name == "country" else self.details.table[name]
            places = values.replace_strict(words, range(1, len(words) + 1), default=0, return_dtype=pl.Int64)
            self._codes[name] = places.fill_null(0).to_numpy()
        return self._codes[name]

    def codes(self, rows: Array, names: tuple[str, ...]) -> Array:
        """Each category's place in the vocabulary, from 1. Unknown and rare values are 0."""
        known = self.details.of_fix[rows]
        return np.stack([self._coded(name)[known] for name in names], axis=1)

    def frames(self, rows: Array, mirrored: Array | None = None) -> tuple[Frames, Array]:
        """The aircraft's own frame at each fix, and its speed in km/s."""
        velocity = self.state.take(rows, axis=0)[:, 4:7]
        speed = np.linalg.norm(velocity, axis=1)
        direction = velocity / np.maximum(speed, 1e-12)[:, None]
        return Frames.of(self.fixes.position.take(rows, axis=0), direction, mirrored), speed
