"""What every forecasting method returns: paths in each aircraft's own frame, timed from its last fix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foretrack.arrays import Array
from foretrack.forecast.frames import Frames

# They reach past 30 minutes because the last fix may be minutes old when a forecast is issued.
KNOTS_S = np.concatenate(
    [
        [0, 10, 20, 30, 45, 60, 80, 100],
        np.arange(120, 300, 30),
        np.arange(300, 600, 50),
        [600, 680, 780, 900],
        np.arange(1050, 1800, 150),
        [1800, 2000, 2400],
    ]
).astype(np.float32)
LONGEST_HORIZON_S = 1800
STEP_S = 10
COVERAGE = 0.9

# The last axis of ``Paths.points``. Distances are km and altitudes feet.
AHEAD, RIGHT, ALTITUDE, RADIUS, BELOW, ABOVE = range(6)


@dataclass
class Paths:
    """``points`` is shaped (aircraft, knots, 6).

    ``landing_s`` is infinite where no landing is expected. After ``trusted_s`` a path is dead reckoning.
    ``forks`` holds offsets from the best guess, shaped (aircraft, forks, knots, 3), where they were asked for.
    """

    frames: Frames
    points: Array
    landing_s: Array
    trusted_s: Array
    forks: Array | None = None
    fork_weights: Array | None = None

    @classmethod
    def straight(cls, frames: Frames, points: Array) -> "Paths":
        """Paths that neither land nor fork."""
        return cls(frames, points, *np.full((2, len(points)), np.inf, np.float32))

    @classmethod
    def joined(cls, parts: Sequence["Paths"]) -> "Paths":
        """The paths of all parts, in order. Where only some have forks, the others' weigh nothing."""
        none = cls.straight(
            Frames(np.zeros((0, 3, 3), np.float32)), np.zeros((0, len(KNOTS_S), 6), np.float32)
        )
        columns = [(part.frames.axes, part.points, part.landing_s, part.trusted_s) for part in (none, *parts)]
        axes, *rest = (np.concatenate(column) for column in zip(*columns, strict=True))
        paths, start = cls(Frames(axes), *rest), 0
        most = max((part.forks.shape[1] for part in parts if part.forks is not None), default=0)
        if most:
            paths.forks = forks = np.zeros((len(axes), most, len(KNOTS_S), 3), np.float32)
            paths.fork_weights = weights = np.zeros((len(axes), most), np.float32)
            for part in parts:
                if part.forks is not None:
                    own = np.s_[start : start + len(part.forks), : part.forks.shape[1]]
                    forks[own], weights[own] = part.forks, part.fork_weights
                start += len(part.points)
        return paths

    def __getitem__(self, chosen: Array | slice) -> "Paths":
        forks = (None if part is None else part[chosen] for part in (self.forks, self.fork_weights))
        own = (part[chosen] for part in (self.points, self.landing_s, self.trusted_s))
        return Paths(Frames(self.frames.axes[chosen]), *own, *forks)

    def without_forks(self) -> "Paths":
        return Paths(self.frames, self.points, self.landing_s, self.trusted_s)

    def last_horizon(self, age_s: Array) -> Array:
        """The first whole step at or after the landing, for forecasts issued ``age_s`` after the last fix."""
        horizon: Array = np.maximum(np.ceil((self.landing_s - age_s) / STEP_S), 1) * STEP_S
        return horizon

    def at(self, age_s: Array, horizons_s: Array) -> Array:
        """Points shaped (aircraft, horizons, 6). After a landing, the last one stands."""
        return sample(self.points, age_s[:, None] + np.minimum(horizons_s, self.last_horizon(age_s)[:, None]))


def sample(points: Array, seconds: Array) -> Array:
    """Interpolate points shaped (aircraft, knots, values) at times shaped (aircraft, steps)."""
    position = np.interp(seconds, KNOTS_S, np.arange(len(KNOTS_S))).astype(np.float32)
    knot = np.minimum(position.astype(np.intp), len(KNOTS_S) - 2)
    share = (position - knot.astype(np.float32))[..., None]
    knot += np.arange(len(points))[:, None] * len(KNOTS_S)
    flat = points.reshape(-1, points.shape[-1])
    start = flat.take(knot, axis=0)
    sampled: Array = start + (flat.take(knot + 1, axis=0) - start) * share
    return sampled
