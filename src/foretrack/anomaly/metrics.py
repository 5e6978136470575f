"""How well scores part abnormal cases from normal ones. Tied scores are counted together."""

from dataclasses import dataclass, replace

import numpy as np

from foretrack.arrays import Array


@dataclass(frozen=True)
class Curve:
    """A point for each threshold, from the highest down."""

    false_alarms: Array
    found: Array
    precision: Array

    @classmethod
    def of(cls, abnormal: Array, normal: Array) -> "Curve":
        thresholds = np.unique(np.concatenate([abnormal, normal]))[::-1]
        hits, false = (len(one) - np.searchsorted(np.sort(one), thresholds) for one in (abnormal, normal))
        precision = hits / (hits + false)
        return cls(
            np.append(0, false / len(normal)), np.append(0, hits / len(abnormal)), np.append(1, precision)
        )

    def balanced(self) -> "Curve":
        """With the precision that equal numbers of abnormal and normal cases would give."""
        found, false_alarms = self.found[1:], self.false_alarms[1:]
        return replace(self, precision=np.append(1, found / (found + false_alarms)))

    @property
    def roc_auc(self) -> float:
        return float(np.trapezoid(self.found, self.false_alarms))

    @property
    def pr_auc(self) -> float:
        """Average precision."""
        return float(np.diff(self.found) @ self.precision[1:])


def median_latency(seconds: Array) -> float:
    """A miss counts as infinite, so this is finite only if at least half were found."""
    return float(np.quantile(seconds, 0.5, method="inverted_cdf"))
