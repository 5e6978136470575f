"""From signals to one raw score, through the aspects of a flight that a person would look at."""

from dataclasses import dataclass, replace

import numpy as np

from foretrack.anomaly.course import Course
from foretrack.anomaly.signals import SIGNALS
from foretrack.arrays import Array, latest, previous

# A signal must hold for this many samples, which no spike does.
HOLDS_FOR = 3
# Past this a signal grows only slowly, so that one alone cannot speak for an aspect.
LOUDEST = 4
SHARPNESS = 3


@dataclass(frozen=True)
class Aspect:
    """A weighted mean of signals, averaged over so many samples.

    ``usual`` and ``rare`` are the peaks that half and a hundredth of the held-out flights reached.
    """

    weights: dict[str, float]
    samples: int
    usual: float = 0
    rare: float = 1


_FORECAST = Aspect({"level forecast 1": 1, "level forecast 0": 0.5, "off forecast 1": 0.5}, 3)
_CLIMB = {"height after 40": 1, "climb after 40": 1, "climb after 120": 1, "height after 120": 1}
SITE_ASPECTS = {
    "height": Aspect(
        {"height here": 1, "height after 120": 1, "height after 300": 1, "level forecast 1": 0.3}, 3
    ),
    "climb": Aspect(_CLIMB | {"climb here": 0.5}, 2),
    "speed": Aspect({"speed at height": 1, "speed after 120": 1, "speed after 300": 1, "speed here": 0.5}, 6),
    "path": Aspect(
        {"place": 1, "off forecast 1": 1, "height here": 1, "turn in 300": 0.5, "speed here": 0.5}, 3
    ),
    "forecast": _FORECAST,
}
# No level of speed or height is odd everywhere, so only changes count.
GENERAL_ASPECTS = {
    "climb": Aspect(_CLIMB | {"climb at height": 1}, 2),
    "speed": Aspect({"speed after 120": 1, "speed after 300": 1}, 6),
    "path": Aspect({"turn in 120": 1, "turn in 300": 1, "off forecast 0": 0.5, "off forecast 1": 0.5}, 6),
    "forecast": _FORECAST,
}


@dataclass(frozen=True)
class Blend:
    """``middle`` and ``high`` are the median and 99th percentile of each signal on held-out flights."""

    middle: dict[str, float]
    high: dict[str, float]
    aspects: dict[str, Aspect]

    @classmethod
    def fit(
        cls, aspects: dict[str, Aspect], values: Array, course: Course, rows: Array, flight: Array
    ) -> "Blend":
        middle, high = np.quantile(values, [0.5, 0.99], axis=0)
        spread = (
            dict(zip(SIGNALS, part.tolist(), strict=True))
            for part in (middle, np.maximum(high, middle + 0.3))
        )
        blend = cls(*spread, aspects=aspects)  # type: ignore[misc]
        levels = blend.levels(blend.scaled(values), course, rows)
        peaks = np.maximum.reduceat(levels, np.unique(flight, return_index=True)[1], axis=1)
        fitted = {
            name: replace(aspect, usual=float(usual), rare=float(max(rare, usual + 0.3)))
            for (name, aspect), usual, rare in zip(
                aspects.items(), *np.quantile(peaks, [0.5, 0.99], axis=1), strict=True
            )
        }
        return replace(blend, aspects=fitted)

    @property
    def weights(self) -> Array:
        """Shaped (aspects, signals). Each row sums to 1."""
        table = np.array([[one.weights.get(name, 0) for name in SIGNALS] for one in self.aspects.values()])
        shares: Array = (table / table.sum(axis=1, keepdims=True)).astype(np.float32)
        return shares

    @property
    def trail(self) -> int:
        """How many earlier samples a level depends on."""
        return HOLDS_FOR + max(aspect.samples for aspect in self.aspects.values()) - 2

    def scaled(self, values: Array) -> Array:
        middle, high = (
            np.array([part[name] for name in SIGNALS], np.float32) for part in (self.middle, self.high)
        )
        scaled: Array = values - middle
        scaled *= 1 / (high - middle)
        loud = np.flatnonzero(scaled > LOUDEST)
        scaled.flat[loud] = LOUDEST + np.log1p(scaled.flat[loud] - LOUDEST)
        return scaled

    def levels(self, scaled: Array, course: Course, rows: Array) -> Array:
        """Shaped (aspects, rows): 0 is an ordinary flight's peak, and 1 a rare one's."""
        age = np.arange(len(rows)) - latest((rows - previous(rows) != 1) | course.samples.starts[rows])

        def earlier(values: Array, back: int) -> Array:
            shifted: Array = np.roll(values, back) * (age >= back)
            return shifted

        # A matrix product would wake the BLAS threads, which then spin on the cores that the flights need.
        levels: Array = np.einsum("as,rs->ar", self.weights, scaled)
        for level, aspect in zip(levels, self.aspects.values(), strict=True):
            held = np.minimum.reduce([earlier(level, back) for back in range(HOLDS_FOR)])
            mean = sum(earlier(held, back) for back in range(aspect.samples)) / aspect.samples
            level[:] = (mean - aspect.usual) / (aspect.rare - aspect.usual)
        return levels


def raw_score(levels: Array) -> Array:
    """A soft maximum, so that two odd aspects count for more than one."""
    top = levels.max(axis=0)
    score: Array = top + np.log(np.exp(SHARPNESS * (levels - top)).sum(axis=0)) / SHARPNESS
    return score
