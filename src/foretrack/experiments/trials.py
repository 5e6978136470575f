"""Running one trial, in this process or on a worker. It writes nothing, and returns all that it found."""

import math
import threading
import time
from dataclasses import dataclass, replace

import torch

from foretrack.errors import InputError
from foretrack.experiments.config import Config
from foretrack.experiments.records import Choices, Trial
from foretrack.experiments.subjects import SUBJECTS, Subject
from foretrack.learning.loop import Check
from foretrack.learning.modelfile import ModelFile

# A slow start says little, so no trial is pruned before this share of its training.
GRACE = 0.25

# PyTorch has one random generator a process, so threads of a Dask worker must take turns.
_turn = threading.Lock()
_prepared: dict[tuple[str, str], Subject] = {}


class _PrunedError(Exception):
    pass


@dataclass(frozen=True)
class Job:
    """The model is finished and returned if its score is ``keep_below`` or lower.

    ``fingerprint`` names the flights, which a worker prepares once.
    """

    config: Config
    fingerprint: str
    point: int
    seed: int
    choices: Choices
    limits: list[float]
    keep_below: float

    def __call__(self) -> tuple[Trial, ModelFile | None]:
        with _turn:
            # Sums differ in their last digits with the number of threads.
            threads = torch.get_num_threads()
            torch.set_num_threads(1)
            try:
                return self._run()
            finally:
                torch.set_num_threads(threads)

    def _run(self) -> tuple[Trial, ModelFile | None]:
        config, key = self.config, (self.config.model, self.fingerprint)
        if key not in _prepared:
            forget_flights()
            _prepared[key] = SUBJECTS[config.model](config.data)
        started, checks = time.monotonic(), list[Check]()

        def report(check: Check) -> None:
            limit = self.limits[len(checks)] if len(checks) < len(self.limits) else math.inf
            checks.append(check)
            if GRACE <= check.done < 1 and check.held_out_loss > limit:
                raise _PrunedError

        try:
            trained = _prepared[key].train(config.order(self.choices, self.seed), report)
        except _PrunedError:
            trained = None
        found = _losses(checks) | (trained.measures if trained else {})
        if trained and config.objective not in found:
            raise InputError(
                f"these trials give no {config.objective}; choose the objective from {', '.join(found)}"
            )
        measures = {name: value for name, value in found.items() if _finite(value) is not None}
        trial = Trial(self.point, self.seed, self.choices, not trained, measures, list(map(_row, checks)), 0)
        file = trained.finish() if trained and trial.score(config.objective) <= self.keep_below else None
        return replace(trial, seconds=time.monotonic() - started), file


def forget_flights() -> None:
    _prepared.clear()


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _row(check: Check) -> dict[str, float | None]:
    losses = {"training_loss": check.training_loss, "held_out_loss": check.held_out_loss}
    return {"step": check.step} | {name: _finite(loss) for name, loss in losses.items()}


def _losses(checks: list[Check]) -> dict[str, float]:
    """The lowest held-out loss, and its terms. Of a model with several networks, that of the first."""
    first = checks[
        : next((at for at in range(1, len(checks)) if checks[at].step <= checks[at - 1].step), None)
    ]
    if not first:
        return {}
    best = min(first, key=lambda check: (math.isnan(check.held_out_loss), check.held_out_loss))
    return {"loss": best.held_out_loss} | {f"loss_{name}": term for name, term in best.terms.items()}
