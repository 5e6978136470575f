"""Foretrack's own detector, run from its model file."""

import numpy as np

from foretrack.anomaly.aspects import HOLDS_FOR, Aspect, Blend, raw_score
from foretrack.anomaly.course import Course
from foretrack.anomaly.detector import Detector, Judged
from foretrack.anomaly.evidence import Evidence
from foretrack.anomaly.reasons import EXTREME_FT_PER_MIN, reason, topic
from foretrack.anomaly.signals import SIGNALS, Signals
from foretrack.arrays import Array
from foretrack.learning.modelfile import ModelFile

ARCHITECTURE = "foretrack"
MOST_REASONS = 2
# A second reason is given if it is at least this share as strong as the first.
WORTH_SAYING = 0.6


class LearnedDetector(Detector):
    def __init__(self, file: ModelFile) -> None:
        super().__init__(file)
        blend = file.manifest["blend"]
        aspects = {name: Aspect(**aspect) for name, aspect in blend["aspects"].items()}
        middle, high = ({name: float(blend[part][name]) for name in SIGNALS} for part in ("middle", "high"))
        self._blend, self._signals = Blend(middle, high, aspects), Signals(file, self.site)

    def judge(self, evidence: Evidence, course: Course, samples: Array) -> Judged:
        samples = course.still_needed(samples, self._blend.trail)
        readings = self._signals(course, samples)
        scaled = self._blend.scaled(readings.values)
        levels = self._blend.levels(scaled, course, samples)

        def explain(chosen: Array) -> list[str]:
            if not len(chosen):
                return []
            # The score trails the signals by a few samples, so speak of the middle of those that made it.
            recent = np.maximum(chosen[:, None] - np.arange(HOLDS_FOR), 0)
            lasting = scaled[recent].min(axis=1)
            at = recent[:, 1]
            asked = readings.questions.ask(samples[at])
            usual, answers = self._signals.graph(asked)["usual"], asked["answers"].reshape(len(at), -1)
            texts = []
            for index, (peak, middle) in enumerate(zip(chosen, at, strict=True)):
                row = int(samples[middle])
                facts = (course, row, answers[index], usual[index], readings.misses[middle], bool(self.site))
                causes = self._causes(levels[:, peak], lasting[index], course.ft_per_min[row])
                texts.append("; ".join(reason(signal, *facts) for signal in causes))
            return texts

        return Judged(course.source[samples], raw_score(levels), explain)

    def _causes(self, levels: Array, scaled: Array, ft_per_min: float) -> list[str]:
        """The strongest signal of each of the strongest aspects, one for each topic."""
        causes = {"climb": "climb at height"} if abs(ft_per_min) > EXTREME_FT_PER_MIN else {}
        weights = self._blend.weights
        for rank, aspect in enumerate(np.argsort(-levels)):
            if rank == 0 or levels[aspect] >= WORTH_SAYING * levels.max():
                signal = SIGNALS[np.where(weights[aspect] > 0, weights[aspect] * scaled, -np.inf).argmax()]
                causes.setdefault(topic(signal), signal)
        return list(causes.values())[:MOST_REASONS]
