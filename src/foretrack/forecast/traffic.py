"""What the flights ahead did: those that passed the same place on the same heading, as far as is known now."""

import numpy as np

from foretrack import geo
from foretrack.arrays import Array, latest, run_starts
from foretrack.forecast.frames import Frames
from foretrack.forecast.scene import Scene

LAGS_S = np.array([45, 90, 150, 240, 360, 500, 700])
SPARSE_LAGS_S = np.array([150, 300, 500, 750, 1050, 1400, 1800])
# Each search: cell size in km, heading sectors, flights kept, and whether they must share the destination.
SEARCHES = ((4, 8, 3, False), (13, 6, 2, False), (32, 4, 3, True))
SPARSE_SEARCHES = ((24, 8, 2, False), (24, 8, 3, True), (80, 4, 3, True))
LEADERS = 8
# Four features for each point of a leader's path come first, then the flag that there is such a flight.
LEADER_EXISTS = 4 * (len(LAGS_S) + 1)
LEADER_FEATURES = LEADER_EXISTS + 11
CLIMBING_KFT_PER_S = 0.008
_SLOT_MS = 10_000


class Timetable:
    """Finds a flight's latest fix at a whole 10 s without a search, which would cost ten times as much."""

    def __init__(self, scene: Scene) -> None:
        fixes = scene.fixes
        self._fixes = fixes
        slot = -(-fixes.ms // _SLOT_MS)
        counts = np.diff(slot, append=0)
        counts[fixes.last] = 1
        self._rows = np.repeat(np.arange(len(fixes), dtype=np.int32), counts)
        ends = np.cumsum(counts)
        self._last_slot = ends[fixes.last] - 1
        self._shift = self._last_slot - slot[fixes.last]

    def row_at(self, flight: Array, ms: Array) -> Array:
        """For times at least 10 s after the flight's first fix."""
        rows: Array = self._rows.take(
            np.minimum(ms // _SLOT_MS + self._shift[flight], self._last_slot[flight])
        )
        return rows


class Leaders:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.timetable = Timetable(scene)
        fixes, state = scene.fixes, scene.state
        self._lags_s = (SPARSE_LAGS_S if scene.spec.sparse else LAGS_S).astype(np.float32)
        # One fix in 10 s is enough to see which cells a flight passes through.
        sampled = np.flatnonzero(
            scene.seasoned & (run_starts(fixes.ms // _SLOT_MS) | run_starts(scene.seasoned))
        )
        marked = np.zeros(len(fixes), bool)
        marked[sampled] = True
        self._sample_of = np.cumsum(marked, dtype=np.int32) - 1
        moving = state.take(sampled, axis=0)
        turns = geo.bearing(moving[:, :3] / geo.EARTH_RADIUS_KM, moving[:, 4:7]) / 360
        climbing = moving[:, 7] > CLIMBING_KFT_PER_S
        destination = scene.details.destination[scene.details.of_fix[sampled]]
        self._plan = SPARSE_SEARCHES if scene.spec.sparse else SEARCHES
        self._needs_destination = np.array([same for *_, kept, same in self._plan for _ in range(kept)])
        self._searches = []
        for size, sectors, _, same_destination in self._plan:
            kind = destination + 1 if same_destination else climbing
            cell = np.floor(moving[:, :3] / size).astype(np.int64) & 0x1FFF
            key = cell[:, 0] | cell[:, 1] << 13 | cell[:, 2] << 26 | kind.astype(np.int64) << 42
            key |= ((turns * sectors).astype(np.int64) % sectors) << 39
            self._searches.append(self._queues(sampled, key))

    def _queues(self, sampled: Array, key: Array) -> tuple[Array, Array, Array]:
        """Line up the flights that entered each cell by time.

        Returns the entry rows in that order, how many stand before each in its cell, and each sample's place.
        """
        fixes = self.scene.fixes
        enters = run_starts(key) | run_starts(fixes.flight[sampled])
        rows, key = sampled[enters], key[enters]
        order = np.lexsort((fixes.ms[rows], key))
        new_cell = run_starts(key[order])
        distinct = new_cell | run_starts(fixes.flight[rows[order]])
        place = np.empty(len(rows), np.int32)
        place[order] = np.cumsum(distinct) - 1
        ahead = np.arange(distinct.sum()) - latest(new_cell[distinct])
        return rows[order[distinct]].astype(np.int32), ahead.astype(np.int32), place[np.cumsum(enters) - 1]

    def find(self, rows: Array) -> tuple[Array, Array]:
        """The fixes at which earlier flights entered each row's cells, latest first, and which of them exist."""
        found, exists = [], []
        for (entries, ahead, place_of), (_, _, kept, _) in zip(self._searches, self._plan, strict=True):
            place, back = place_of[self._sample_of[rows]], np.arange(1, kept + 1)
            found.append(entries[np.maximum(place[:, None] - back, 0)])
            exists.append(back <= ahead[place][:, None])
        ms, entry, valid = self.scene.fixes.ms, np.hstack(found), np.hstack(exists)
        valid &= ms[rows, None] - ms[entry] <= self.scene.spec.memory_s * 1000
        return np.where(valid, entry, rows[:, None]), valid

    def features(self, rows: Array, frames: Frames, speed: Array, destination: Array) -> Array:
        """Shaped (rows, LEADERS, LEADER_FEATURES), zero where there is no such flight."""
        scene, ms = self.scene, self.scene.fixes.ms
        entry, valid = self.find(rows)
        valid &= ~(self._needs_destination & (destination < 0)[:, None])
        now, own = ms[rows, None], scene.state.take(rows, axis=0)
        ahead, right, above, forward, sideways, climb = frames.relative(scene.state.take(entry, axis=0), own)
        # Its clock starts when it was abeam of where this aircraft is now.
        abeam_s = np.clip(-ahead / np.maximum(forward, 0.03), -30, 600)
        entered_ms = ms.take(entry)
        ago_s = (now - entered_ms).astype(np.float32) / 1000 - abeam_s
        # Lags and features are the first axis until the end, since NumPy is slow along a short last one.
        lags = np.empty((len(self._lags_s) + 1, *entry.shape), np.float32)
        lags[:-1], lags[-1] = self._lags_s[:, None, None], np.clip(ago_s, 30, 1.5 * self._lags_s[-1])
        wanted = entered_ms + ((abeam_s + lags) * 1000).astype(np.int32)
        until = np.minimum(wanted, now.repeat(LEADERS, axis=1))
        seen = self.timetable.row_at(scene.fixes.flight.take(entry), until)
        late_s = (wanted - ms.take(seen)).astype(np.float32) / 1000
        known = (late_s < (200 if scene.spec.sparse else 75)) & (wanted == until)
        known[-1] |= late_s[-1] < 75
        later = frames.relative(scene.state.take(seen.transpose(1, 0, 2), axis=0), own)
        later = np.ascontiguousarray(later.transpose(0, 2, 1, 3))

        features = np.empty((LEADER_FEATURES, *entry.shape), np.float32)
        points = features[:LEADER_EXISTS].reshape(4, *lags.shape)
        points[3] = known
        moved = later[:3] + later[3:] * (late_s * points[3])
        points[:2] = moved[:2] * (15 / lags)
        points[0] -= 15 * speed[:, None].repeat(LEADERS, axis=1)
        points[2] = moved[2] * 3 / np.sqrt(lags)
        # The last point is wherever it was last seen, which for a landed flight is the runway.
        points[:3, :-1] *= points[3, :-1]
        theirs = scene.details.destination[scene.details.of_fix.take(entry)]
        features[LEADER_EXISTS:] = [
            np.ones_like(ago_s),
            np.log1p(np.maximum(ago_s, 0) / 60) / 2 - 1,
            np.minimum(ago_s, 400) / 200,
            np.arcsinh(right),
            abeam_s / 100,
            np.arcsinh(above + climb * abeam_s),
            (forward - speed[:, None]) * 40,
            sideways * 25,
            (theirs == destination[:, None]) & (theirs >= 0),
            np.clip(lags[-1] - late_s[-1], 0, 3000) / 500,
            (later[2, -1] + own[:, 3:4]) / 10,
        ]
        return by_flight(features, valid)


def by_flight(features: Array, valid: Array) -> Array:
    """Features shaped (features, rows, flights), as the network takes them."""
    features *= valid.astype(np.float32)
    return np.ascontiguousarray(np.clip(features, -8, 8, out=features).transpose(1, 2, 0))
