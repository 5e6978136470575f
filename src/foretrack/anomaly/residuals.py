"""How far each flight is from where the forecaster expected it, in units of the forecast's own doubt."""

from dataclasses import replace

import numpy as np

from foretrack.anomaly.course import Course
from foretrack.arrays import Array, latest, run_starts
from foretrack.forecast.frames import Frames
from foretrack.forecast.learned import Learned
from foretrack.forecast.paths import ABOVE, AHEAD, ALTITUDE, BELOW, KNOTS_S, RADIUS, RIGHT, sample
from foretrack.forecast.scene import Scene
from foretrack.learning.modelfile import ModelFile

ISSUE_MS = 60_000
# Each sample is compared with the latest forecast that is at least this old.
AGES_S = (50, 200)
OLDEST_S = AGES_S[-1] + 2.5 * ISSUE_MS / 1000
MISSES = (len(AGES_S), 4)
_POINTS = 6 * len(KNOTS_S)
_CHUNK = 2048


def lone_forecaster(file: ModelFile) -> Learned:
    """A forecaster that is shown no other flight, so that a flight's alerts depend on that flight alone."""
    forecaster = Learned(file)
    forecaster.spec = replace(forecaster.spec, without=[*forecaster.spec.without, "traffic"])
    return forecaster


class Residuals:
    """Issues a forecast once a minute along the stretches that hold ``rows``, and compares samples with them."""

    def __init__(self, forecaster: Learned, course: Course, rows: Array) -> None:
        self._forecaster, self._course = forecaster, course
        if course.past:
            rows = np.append(rows, np.flatnonzero(course.past.fresh))
        stretches, wanted, self._sampled = course.stretches(rows)
        scene = Scene(stretches, forecaster.spec)
        due = wanted & course.flying & (run_starts(course.samples.ms // ISSUE_MS) | run_starts(course.flying))
        due[due] = forecaster.covers(scene, self._sampled[due])
        self._due, self._last_due, self._paths_at = due, latest(due), forecaster.prepare(scene)

    def issue_fresh(self) -> None:
        """A live run forecasts now for later use, since by then it will not be shown enough history."""
        if past := self._course.past:
            for origins in np.array_split(
                due := np.flatnonzero(self._due & past.fresh), len(due) // _CHUNK + 1
            ):
                self._forecasts(origins)

    def _forecasts(self, origins: Array) -> tuple[Array, Frames, Array]:
        """The points, frames and landing times of the forecasts from these samples."""

        def packed(samples: Array) -> Array:
            if not len(samples):
                return np.zeros((0, _POINTS + 10), np.float32)
            paths = self._paths_at(self._sampled[samples])
            parts = (paths.points, paths.frames.axes, paths.landing_s)
            return np.hstack([part.reshape(len(samples), -1) for part in parts], dtype=np.float32)

        table = self._course.recall(self._forecaster, origins, packed)
        points, axes = table[:, :_POINTS].reshape(-1, len(KNOTS_S), 6), table[:, _POINTS:-1].reshape(-1, 3, 3)
        return points, Frames(axes), table[:, -1]

    def __call__(self, rows: Array) -> Array:
        """Shaped (rows, ages, 4): km off, that over the 90% radius, feet above, and that over the 90% margin.

        All are zero where no forecast is old enough.
        """
        samples, ages_s = self._course.samples, np.array(AGES_S)[:, None]
        issued = self._last_due[self._course.before(rows, ages_s)]
        age_s = (samples.ms[rows] - samples.ms[issued]) / 1000
        # A young track makes do with its first forecast.
        known = self._due[issued] & (samples.flight[issued] == samples.flight[rows]) & (age_s >= AGES_S[0])
        which, at = np.nonzero(known & (age_s <= ages_s + OLDEST_S - AGES_S[-1]))
        found = np.zeros((len(rows), *MISSES), np.float32)
        if not len(at):
            return found
        origins, of = np.unique(issued[which, at], return_inverse=True)
        points, frames, landing_s = self._forecasts(origins)
        expected = _points_at(points, of, np.minimum(age_s[which, at], landing_s[of]))
        position = samples.position.take(rows[at], axis=0).astype(np.float32)
        flown = Frames(frames.axes.take(of, axis=0)).project(position[:, None])[:, 0]
        km = np.hypot(flown[:, 0] - expected[:, AHEAD], flown[:, 1] - expected[:, RIGHT])
        feet = samples.altitude[rows[at]] - expected[:, ALTITUDE]
        margin = np.where(feet > 0, expected[:, ABOVE], expected[:, BELOW])
        found[at, which] = np.column_stack(
            [km, km / (expected[:, RADIUS] + 0.3), feet, feet / (margin + 150)]
        )
        return found


def _points_at(points: Array, of: Array, seconds: Array) -> Array:
    """One point from each of the paths ``of``, through a table with a column for each use of a path."""
    order = np.argsort(of, kind="stable")
    use = np.empty(len(of), int)
    use[order] = np.arange(len(of)) - latest(run_starts(of[order]))
    times = np.zeros((len(points), use.max() + 1), np.float32)
    times[of, use] = seconds
    picked: Array = sample(points, times)[of, use]
    return picked
