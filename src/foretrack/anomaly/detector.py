"""What every detector offers, and the one scale that their scores share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foretrack import geo
from foretrack.anomaly.course import Course
from foretrack.anomaly.evidence import Evidence
from foretrack.arrays import Array
from foretrack.forecast.spec import Site
from foretrack.learning.modelfile import ModelFile
from foretrack.learning.splits import seasons

KIND = "anomaly"
HIGHEST_SCORE = 9.0
# The scale is read from held-out flights down to this many of them, and extended beyond.
_FEWEST_RARER = 4


@dataclass(frozen=True)
class Judged:
    """A detector's raw scores at some rows of the evidence. ``explain`` takes indexes into them."""

    rows: Array
    raw: Array
    explain: Callable[[Array], list[str]]


@dataclass(frozen=True)
class Rarity:
    """Turns raw scores into ``-log10`` of the share of normal held-out flights that ever reached them.

    So 2 is one flight in 100, whatever the detector, and a budget of ``b`` in 1,000 is ``3 - log10(b)``.
    """

    raw: list[float]
    score: list[float]

    @classmethod
    def fit(cls, peaks: Array, ms: Array) -> "Rarity":
        """From each held-out flight's highest raw score, and its time. The roughest season sets the scale."""
        rarest = max(np.log10(len(peaks) / _FEWEST_RARER), 0.5)
        score = np.append([0.01, 0.05], np.linspace(0.1, rarest, 30))
        marks = seasons(ms, np.arange(len(ms)))
        raw = np.max([np.quantile(peaks[season], 1 - 10**-score) for season in marks], axis=0)
        raw += np.arange(len(raw)) * 1e-6 * (1 + np.abs(raw).max())
        return cls(raw.tolist(), score.tolist())

    def __call__(self, raw: Array) -> Array:
        """Strictly rising, so that it keeps the order of all scores, and below ``HIGHEST_SCORE``."""
        least, middle, most = self.raw[0], min(len(self.raw) // 2, len(self.raw) - 2), self.raw[-1]
        slope = (self.score[-1] - self.score[middle]) / (most - self.raw[middle])
        beyond, room = np.maximum(raw - most, 0) * slope, HIGHEST_SCORE - self.score[-1]
        within = np.interp(raw, self.raw, self.score) / (1 + np.maximum(least - raw, 0) * slope)
        score: Array = within + room * beyond / (room + beyond)
        return score


class Detector:
    """A trained detector, run from its model file. One without a ``site`` applies anywhere.

    A score stands for the fixes of the next ``stands_s`` seconds, or until there is a newer one.
    """

    stands_s = 10

    def __init__(self, file: ModelFile) -> None:
        self.file, self.name = file, file.name
        self.architecture: str = file.manifest["architecture"]
        self.site = Site(**file.manifest["site"]) if file.manifest["site"] else None
        self.longest_span_s = float(file.manifest["longest_span_s"])
        scale = file.manifest["calibration"]
        self.rarity = Rarity(*(np.array(scale[name], float).tolist() for name in ("raw", "score")))

    def covers(self, course: Course) -> Array:
        """Mark the samples that are like those it was trained on."""
        covered: Array = course.flying & (course.span_s <= self.longest_span_s)
        if self.site:
            covered &= geo.distance_km(course.samples.position, self.site.centre) <= self.site.radius_km
        return covered

    def judge(self, evidence: Evidence, course: Course, samples: Array) -> Judged:
        """``samples`` are the rising indexes of some that it covers."""
        raise NotImplementedError
