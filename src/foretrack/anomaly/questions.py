"""What the detector's network is asked at a sample: how likely each measured value is, given some others."""

import numpy as np

from foretrack import geo
from foretrack.anomaly.course import Course
from foretrack.arrays import Array
from foretrack.forecast.spec import Site

LAGS_S = (40, 120, 300)
# Each group of three questions shares what it is told. See ``ask``.
QUESTIONS = (
    ("height here", "climb here", "speed here"),
    ("climb at height", "speed at height", "acceleration"),
    *((f"height after {lag}", f"climb after {lag}", f"speed after {lag}") for lag in LAGS_S),
    tuple(f"turn in {lag}" for lag in LAGS_S),
)
NAMES = [name for group in QUESTIONS for name in group]
TOLD = 15
# The unit of each answer. Speeds are compared as ratios.
FEET, FEET_PER_MINUTE, LOG_SPEED, RADIANS = 3000, 1500, 0.2, 1.0
USUAL_KT = 250
CUT_SHORT = 0.3
# Without a site, this share of training examples is lifted, as if flown at a high airport.
LIFTED, HIGHEST_LIFT_KFT = 0.25, 9


def place_of(course: Course, site: Site) -> Array:
    """Kilometres east and north of the site, and the heading as its east and north parts."""
    km = course.samples.position @ site.axes * geo.EARTH_RADIUS_KM
    return np.hstack([km, geo.normalised(course.direction @ site.axes)], dtype=np.float32)


class Questions:
    def __init__(self, course: Course, site: Site | None) -> None:
        self.course, self.site = course, site
        self.place = place_of(course, site) if site else np.zeros((len(course.every), 4), np.float32)
        altitude = course.samples.altitude
        self._state = np.column_stack(
            [
                (altitude - (site.elevation_ft if site else 0)) / FEET,
                course.ft_per_min / FEET_PER_MINUTE,
                np.log(np.maximum(course.knots, 1) / USUAL_KT) / LOG_SPEED,
            ]
        ).astype(np.float32)

    def ask(self, rows: Array, rng: np.random.Generator | None = None) -> dict[str, Array]:
        """``told`` and ``answers`` have a row for each group. With ``rng``, some histories are cut short."""
        course, count = self.course, len(rows)
        lags = np.broadcast_to(np.array(LAGS_S)[:, None], (len(LAGS_S), count))
        if rng:
            lags = np.minimum(lags, rng.integers(10, round(LAGS_S[-1] / CUT_SHORT), count))
        earlier = course.before(rows, lags).T
        ms = course.samples.ms
        minutes = (ms[rows, None] - ms[earlier]).astype(np.float32) / 60_000
        turned = (course.turned[rows, None] - course.turned[earlier]).astype(np.float32)
        now, then = self._state.take(rows, axis=0), self._state.take(earlier, axis=0)

        told = np.zeros((count, len(QUESTIONS), TOLD), np.float32)
        told[:, :, 0:3] = np.log1p(minutes)[:, None] - 1
        told[:, :, 3] = np.log(course.span_s[rows, None] / 25)
        told[:, :-1, 4:7] = np.tanh(turned / 2)[:, None] * 2
        given = np.concatenate([now[:, None], then, now[:, None]], axis=1)
        given[:, 0, 1:] = 0
        height = given[..., 0]
        if rng and not self.site:
            height += (
                rng.integers(HIGHEST_LIFT_KFT + 1, size=(count, 1)) * (rng.random((count, 1)) < LIFTED) / 3
            )
        told[:, 1:, 7] = height / 3 - 1
        told[:, 1:, 8] = np.arcsinh(height * 2) - 2
        told[:, 1:, 9:11] = np.clip(given[..., 1:], -5, 5)
        # Aircraft level off at whole thousands of feet, and slow down for 10,000.
        told[:, 1:, 11] = np.tanh(height * 3 - 10)
        told[:, 1:, 12] = np.cos(height * (2 * np.pi * FEET / 1000))
        # The flight's own past also shows how heavy it is, and the wind.
        told[:, 2:4, 13] = np.clip((then[:, :2, 0] - then[:, 2:, 0]) / 2, -4, 4)
        told[:, 2:4, 14] = np.clip(then[:, :2, 2] - then[:, 2:, 2], -4, 4)

        answers = np.empty((count, len(QUESTIONS), 3), np.float32)
        answers[:, 0] = now
        answers[:, 1, :2] = now[:, 1:]
        answers[:, 2:-1] = now[:, None] - then * np.array([1, 0, 1], np.float32)
        answers[:, 1, 2] = answers[:, 2, 2]
        answers[:, -1] = turned / RADIANS
        return {"place": self.place.take(rows, axis=0), "told": told, "answers": answers}
