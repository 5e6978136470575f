"""The Python face of anomaly detection."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from foretrack.anomaly.course import GAP_MS, Course
from foretrack.anomaly.detector import KIND, Detector, Judged
from foretrack.anomaly.episodes import Episodes, runs
from foretrack.anomaly.events import Events
from foretrack.anomaly.evidence import Evidence
from foretrack.anomaly.learned import ARCHITECTURE, LearnedDetector
from foretrack.anomaly.sadar import WindowDetector
from foretrack.anomaly.tables import alerts_table, ranking
from foretrack.arrays import Array, latest
from foretrack.errors import InputError
from foretrack.learning.modelfile import MALFORMED, ModelFile, damaged
from foretrack.readers import Reading, ReadOptions, Source, read, read_tracks
from foretrack.units import Duration, seconds

if TYPE_CHECKING:
    from foretrack.anomaly.evaluation import Evaluation
    from foretrack.learning.loop import Check

log = logging.getLogger(__name__)

GENERAL = "general"
PER_THOUSAND = 10.0
# A fix's score, and whether it raises an alert, depend on no other flight and on nothing older than this.
LOOK_BACK_S = 2400


def open_detector(file: ModelFile) -> Detector:
    try:
        return (
            LearnedDetector(file) if file.manifest["architecture"] == ARCHITECTURE else WindowDetector(file)
        )
    except MALFORMED as error:
        raise damaged(file.name, error) from None


@cache
def _general() -> Detector:
    return open_detector(ModelFile.load(GENERAL, KIND))


@dataclass(frozen=True)
class Detection:
    """``score`` has a value for each row of ``evidence.tracks``, NaN where there is none.

    ``scored`` marks the rows whose score is their own, and ``eventful`` those that bear on later alerts.
    ``handed_on`` marks the flights that ``general`` scored in part or whole, in place of the chosen model.
    """

    evidence: Evidence
    score: Array
    episodes: dict[str, Episodes]
    handed_on: Array
    scored: Array
    eventful: Array

    @property
    def alerts(self) -> pl.DataFrame:
        """One row for each episode, in the order raised."""
        return alerts_table(self.evidence, self.score, list(self.episodes.values()))

    @property
    def tracks(self) -> pl.DataFrame:
        """Every fix that was read, with its leg's id and its ``score``."""
        return self.evidence.tracks.with_columns(pl.Series("score", self.score, nan_to_null=True))

    def ranking(self, alerts: pl.DataFrame | None = None) -> pl.DataFrame:
        """One row for each flight, the least usual first."""
        return ranking(self.evidence, self.score, self.alerts if alerts is None else alerts)


class Monitor:
    """``model`` is a path or a bundled name. ``per_thousand`` normal flights may get a ``deviation``."""

    def __init__(self, model: str | Path | Detector = GENERAL, per_thousand: float = PER_THOUSAND) -> None:
        if not 0 < per_thousand <= 500:
            raise InputError(
                f"the budget must be above 0 and at most 500 flights in 1,000, not {per_thousand:g}"
            )
        if isinstance(model, str | Path):
            model = _general() if model == GENERAL else open_detector(ModelFile.load(model, KIND))
        self.detector, self.per_thousand = model, per_thousand
        self.threshold = 3 - float(np.log10(per_thousand))

    def detect(self, tracks: Source, *, flights: Source = None, **options: Any) -> pl.DataFrame:
        """The alerts. The options are those of ``read``."""
        return self.review(read_tracks(tracks, flights, ReadOptions(**options))).alerts

    def rank(self, tracks: Source, *, flights: Source = None, **options: Any) -> pl.DataFrame:
        """The flights, the least usual first."""
        return self.review(read_tracks(tracks, flights, ReadOptions(**options))).ranking()

    def score(self, tracks: Source, *, flights: Source = None, **options: Any) -> pl.DataFrame:
        """The tracks, with a ``score`` for each fix."""
        return self.review(read_tracks(tracks, flights, ReadOptions(**options))).tracks

    def review(self, reading: Reading) -> Detection:
        """As ``run``, and tells the user what limits the result."""
        detection = self.run(reading.tracks, reading.repeats_positions)
        self._report(detection)
        return detection

    def run(self, tracks: pl.DataFrame, repeats_positions: bool = False) -> Detection:
        """Score a table as ``read`` returns it, and find its episodes. It prints nothing."""
        evidence = Evidence(tracks, repeats_positions)
        return self.judge(evidence, Course(evidence))

    def judge(self, evidence: Evidence, course: Course) -> Detection:
        covered = self.detector.covers(course)
        shares = [(self.detector, covered)]
        others = course.flying & ~covered
        if others.any() and isinstance(self.detector, LearnedDetector) and self.detector.site:
            shares.append((_general(), others & _general().covers(course)))
        judged = [one.judge(evidence, course, np.flatnonzero(mine)) for one, mine in shares]
        score, scored = np.full(len(evidence.ms), np.nan), np.zeros(len(evidence.ms), bool)
        for (detector, _), verdict in zip(shares, judged, strict=True):
            score[verdict.rows], scored[verdict.rows] = detector.rarity(verdict.raw), True
        if past := evidence.past:
            score = np.where(past.fresh, score, past.score)
            scored = np.where(past.fresh, scored, ~np.isnan(past.score))
        events = Events(evidence, course)
        deviations = self._deviations(evidence, events, score, judged)
        newest = latest(scored | evidence.starts)
        stands = evidence.ms - evidence.ms[newest] < self.detector.stands_s * 1000
        handed_on = np.zeros(len(evidence.first), bool)
        for verdict in judged[1:]:
            handed_on[evidence.flight[verdict.rows]] = True
        episodes = {**events.by_kind, deviations.kind: deviations}
        eventful = np.zeros(len(score), bool)
        eventful[events.marked] = eventful[deviations.marked] = True
        return Detection(
            evidence, np.where(stands, score[newest], np.nan), episodes, handed_on, scored, eventful
        )

    def _deviations(self, evidence: Evidence, events: Events, score: Array, judged: list[Judged]) -> Episodes:
        """Each is explained by the detector that gave its highest score, unless an earlier run gave it."""
        high = np.flatnonzero(score >= self.threshold)
        marked = high[~events.account_for(high)]
        first, last = runs(evidence, marked)
        peaks = marked[[a + score[marked[a : b + 1]].argmax() for a, b in zip(first, last, strict=True)]]
        reasons = np.empty(len(peaks), object)
        for verdict in judged:
            own = np.isin(peaks, verdict.rows) & (evidence.past.fresh[peaks] if evidence.past else True)
            reasons[own] = verdict.explain(np.searchsorted(verdict.rows, peaks[own]))
        return Episodes("deviation", marked, marked[first], marked[last], reasons.tolist())

    def _report(self, detection: Detection) -> None:
        evidence, name = detection.evidence, self.detector.name
        count = len(evidence.first)
        unscored = np.bincount(evidence.flight, ~np.isnan(detection.score), count) == 0
        needs = (
            f"20 s in the air with altitudes, and fixes at most {GAP_MS[0] // 1000} s apart"
            if isinstance(self.detector, LearnedDetector)
            else "10 unbroken minutes inside the model's region"
        )
        for marked, what in (
            (
                detection.handed_on,
                f"go outside the region or sampling rate of {name}; general scores them there",
            ),
            (unscored, f"have no score, which takes {needs}; named events still apply"),
        ):
            if marked.any():
                example = evidence.tracks["flight_id"][int(evidence.first[marked.argmax()])]
                log.warning(
                    "%s of %s flights (such as %s) %s.", f"{marked.sum():,}", f"{count:,}", example, what
                )
        if evidence.repeats_positions and evidence.faults.stale_position.any():
            log.info(
                "This source repeats a position after losing contact, so no repeat counts as frozen "
                "(--no-repeats-positions says otherwise)."
            )
        deviating = len(np.unique(evidence.flight[detection.episodes["deviation"].first]))
        if deviating >= 10 and deviating > 5 * self.per_thousand / 1000 * count:
            log.warning(
                "%s of %s flights deviate, far over the budget of %g in 1,000, so this traffic is unlike what "
                "%s learned from. 'foretrack train anomaly' makes a model for it.",
                *(f"{deviating:,}", f"{count:,}", self.per_thousand, name),
            )

    @classmethod
    def train(
        cls,
        tracks: Source,
        *,
        validation: Source = None,
        architecture: str | None = None,
        budget: Duration = "20m",
        start_from: str | Path | None = None,
        forecaster: str | Path | None = None,
        members: Sequence[str | Path] = (),
        anywhere: bool = False,
        seed: int = 0,
        credit: str = "",
        report: "Callable[[Check], None]" = lambda _: None,
    ) -> "Monitor":
        """Train on some flights, and calibrate on others. Needs the ``train`` extra."""
        from foretrack.anomaly.training import Recipe, train

        recipe = Recipe(
            architecture, seconds(budget), seed, start_from, forecaster, members, anywhere, credit
        )
        held = None if validation is None else read(validation)
        return cls(open_detector(train(read(tracks), held, recipe, report)))

    def save(self, path: str | Path) -> None:
        self.detector.file.save(Path(path))

    def evaluate(self, tracks: Source, *, validation: Source = None, **options: Any) -> "Evaluation":
        """Both benches, and real go-arounds. See ``foretrack.anomaly.evaluation.evaluate`` for the options."""
        from foretrack.anomaly.evaluation import evaluate

        held = None if validation is None else read_tracks(validation)
        return evaluate([self], read_tracks(tracks), held, **options)
