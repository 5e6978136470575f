"""How a site is being worked now: the arrival queue, the runways in use, and the wind."""

import numpy as np

from foretrack import geo
from foretrack.arrays import Array, run_starts
from foretrack.forecast.frames import Frames
from foretrack.forecast.scene import Scene
from foretrack.forecast.spec import Site
from foretrack.forecast.traffic import CLIMBING_KFT_PER_S, Timetable, by_flight

TERMINAL_AREA_KM = 130
# How many of the latest flights are kept that came inbound, reached final approach, and took off.
KEPT = (8, 3, 2)
MOVEMENTS = sum(KEPT)
MOVEMENT_FEATURES = 20
WIND_BANDS_KFT = (3, 8, 14, 30)
WIND_FEATURES = 2 * (len(WIND_BANDS_KFT) - 1)
WIND_MINUTES = 60


class Flow:
    def __init__(self, scene: Scene, site: Site, timetable: Timetable) -> None:
        self.scene, self._timetable = scene, timetable
        self._centre = (site.centre * geo.EARTH_RADIUS_KM).astype(np.float32)
        self._axes = site.axes
        self._to_site = np.zeros((4, 8), np.float32)
        self._to_site[:2, :3] = self._to_site[2:, 4:7] = site.axes.T
        self._origin = self._to_site[:, :3] @ self._centre[:, None]
        offset = scene.state[:, :3] - self._centre
        rows = np.flatnonzero(scene.seasoned & (geo.length(offset) < TERMINAL_AREA_KM))
        offset, state = offset.take(rows, axis=0), scene.state.take(rows, axis=0)
        height = state[:, 3] - site.elevation_ft / 1000
        climbing = state[:, 7] > CLIMBING_KFT_PER_S
        inbound = (geo.dot(offset, state[:, 4:7]) < 0) & (geo.length(offset) > 40) & ~climbing
        on_final = (height < 2.2) & (state[:, 7] < -0.004)
        self._events = [self._first(rows[event]) for event in (inbound, on_final, (height < 5) & climbing)]
        self._sum_wind(rows, state)

    def _first(self, rows: Array) -> tuple[Array, Array]:
        """Each flight's first of these rows, in order of time and after a -1 for "none", and their times."""
        fixes = self.scene.fixes
        rows = rows[run_starts(fixes.flight[rows])]
        rows = rows[np.argsort(fixes.ms[rows], kind="stable")]
        return np.append(-1, rows), fixes.ms[rows]

    def _sum_wind(self, rows: Array, state: Array) -> None:
        """Running sums, by minute and altitude band, for the fit ``speed = airspeed + wind · direction``."""
        minute = self.scene.fixes.ms[rows] // 60_000
        band = np.searchsorted(WIND_BANDS_KFT, state[:, 3]) - 1
        used = run_starts(minute) | run_starts(self.scene.fixes.flight[rows])
        used &= (band >= 0) & (band < len(WIND_BANDS_KFT) - 1)
        self._minutes, slot = np.unique(minute[used], return_inverse=True)
        velocity = (state[used, 4:7] @ self._axes).astype(np.float64)
        # True airspeed grows by about 4.5 m/s for each 1,000 ft of a terminal climb or descent.
        excess = geo.length(velocity) - (0.09 + 0.0045 * state[used, 3])
        terms = np.column_stack([np.ones(len(slot)), geo.normalised(velocity), excess])
        sums = np.zeros((len(self._minutes) + 1, len(WIND_BANDS_KFT) - 1, 3, 4))
        np.add.at(sums, (slot + 1, band[used]), terms[:, :3, None] * terms[:, None, :])
        sums = sums.cumsum(axis=0)
        recent = (
            sums - sums[np.append(0, np.searchsorted(self._minutes, self._minutes - WIND_MINUTES, "right"))]
        )
        fit = np.linalg.solve(recent[..., :3] + 3 * np.eye(3), recent[..., 3:])
        self._wind = (fit[:, :, 1:, 0] @ self._axes.T).astype(np.float32)

    def wind(self, rows: Array, frames: Frames) -> Array:
        """Tailwind and crosswind in each band, from the minutes that have ended."""
        minute = self.scene.fixes.ms[rows] // 60_000
        slot = np.searchsorted(self._minutes, minute)
        fresh = minute - np.append(0, self._minutes)[slot] <= WIND_MINUTES
        wind: Array = frames.components(self._wind[slot]).reshape(len(rows), -1) * (60 * fresh[:, None])
        return wind

    def features(self, rows: Array, frames: Frames) -> Array:
        """Shaped (rows, MOVEMENTS, MOVEMENT_FEATURES), zero where there is no such flight."""
        fixes, state = self.scene.fixes, self.scene.state
        now = fixes.ms[rows, None]
        found = []
        for (events, times), kept in zip(self._events, KEPT, strict=True):
            latest_first = np.searchsorted(times, now, side="right") - np.arange(kept)
            found.append(events[np.maximum(latest_first, 0)])
        event = np.hstack(found)
        valid = (event >= 0) & (now - fixes.ms[event] <= self.scene.spec.memory_s * 1000)
        valid &= fixes.flight[event] != fixes.flight[rows, None]
        event = np.where(valid, event, rows[:, None])
        seen = np.maximum(self._timetable.row_at(fixes.flight[event], now), event)
        own, last = state.take(rows, axis=0), state.take(seen, axis=0)
        ahead, right, above, _, _, climb = frames.relative(last, own)
        # Each flight at its movement, and as last seen: km east and north of the site, and their rates.
        then, since = (
            (self._to_site @ states.reshape(-1, 8).T - self._origin).reshape(4, *event.shape)
            for states in (state.take(event, axis=0), last)
        )
        event_s, seen_s = ((now - fixes.ms.take(at)).astype(np.float32) / 1000 for at in (event, seen))
        distance = geo.length(last[..., :3] - self._centre)

        features = np.empty((MOVEMENT_FEATURES, *event.shape), np.float32)
        features[0] = 1
        features[1:3], features[3:5] = np.arcsinh(then[:2] / 20), np.arcsinh(since[:2] / 20)
        features[5:7], features[7:9] = then[2:] * 10, since[2:] * 10
        features[9] = last[..., 3] / 8
        features[10] = climb * 30
        features[11], features[12] = np.arcsinh(ahead / 15), np.arcsinh(right / 15)
        features[13] = np.arcsinh(above / 3)
        features[14], features[15] = np.log1p(event_s / 120), np.log1p(seen_s / 120)
        features[16] = np.minimum(event_s - seen_s, 2400) / 600
        features[17] = now - fixes.ms.take(seen) < fixes.tracked_for_ms.take(seen) + 10_000
        features[18] = np.arcsinh((distance - geo.length(own[:, None, :3] - self._centre)) / 15)
        features[19] = distance / 50
        return by_flight(features, valid)
