"""How far each flight is from where the forecaster expected it, in units of the forecast's own doubt."""

from dataclasses import replace

import numpy as np

from foretrack.anomaly.course import Course
from foretrack.arrays import Array, latest, run_starts
from foretrack.forecast.frames import Frames
from foretrack.forecast.learned import Learned
from foretrack.forecast.paths import ABOVE, AHEAD, ALTITUDE, BELOW, RADIUS, RIGHT, sample
from foretrack.forecast.scene import Scene
from foretrack.learning.modelfile import ModelFile
from foretrack.learning.runtime import in_parallel

ISSUE_MS = 60_000
# Each sample is compared with the latest forecast that is at least this old.
AGES_S = (50, 200)
_CHUNK = 1024


def lone_forecaster(file: ModelFile) -> Learned:
    """A forecaster that is shown no other flight, so that a flight's alerts depend on that flight alone."""
    forecaster = Learned(file)
    forecaster.spec = replace(forecaster.spec, without=[*forecaster.spec.without, "traffic"])
    return forecaster


def residuals(forecaster: Learned, course: Course, rows: Array) -> Array:
    """Shaped (rows, ages, 4): km off, that over the 90% radius, feet above, and that over the 90% margin.

    All are zero where no forecast is old enough.
    """
    stretches, wanted, sampled = course.stretches(rows)
    samples, scene = course.samples, Scene(stretches, forecaster.spec)
    due = wanted & course.flying & (run_starts(samples.ms // ISSUE_MS) | run_starts(course.flying))
    due[due] = forecaster.covers(scene, sampled[due])
    last_due = latest(due)
    earlier = course.before(rows, np.array(AGES_S)[:, None])
    issued = last_due[earlier]
    age_s = (samples.ms[rows] - samples.ms[issued]) / 1000
    # A young track makes do with its first forecast.
    known = due[issued] & (samples.flight[issued] == samples.flight[rows]) & (age_s >= AGES_S[0])
    known &= age_s <= np.array(AGES_S)[:, None] + 2.5 * ISSUE_MS / 1000
    found = np.zeros((len(rows), len(AGES_S), 4), np.float32)
    paths_at = forecaster.prepare(scene)

    def compare(part: slice) -> None:
        which, at = np.nonzero(known[:, part])
        at += part.start
        if not len(at):
            return
        origins, of = np.unique(issued[which, at], return_inverse=True)
        paths = paths_at(sampled[origins])
        seconds = np.minimum(age_s[which, at], paths.landing_s[of])
        expected = _points_at(paths.points, of, seconds)
        position = samples.position.take(rows[at], axis=0).astype(np.float32)
        flown = Frames(paths.frames.axes.take(of, axis=0)).project(position[:, None])[:, 0]
        km = np.hypot(flown[:, 0] - expected[:, AHEAD], flown[:, 1] - expected[:, RIGHT])
        feet = samples.altitude[rows[at]] - expected[:, ALTITUDE]
        margin = np.where(feet > 0, expected[:, ABOVE], expected[:, BELOW])
        found[at, which] = np.column_stack(
            [km, km / (expected[:, RADIUS] + 0.3), feet, feet / (margin + 150)]
        )

    step = _CHUNK * 4
    in_parallel(compare, [slice(start, start + step) for start in range(0, len(rows), step)])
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
