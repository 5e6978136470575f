"""Which trial comes next, and when it is given up.

A point's choices depend only on the points at least ``at_once`` before it. So they are the same with any
number of workers, in whatever order trials finish, and after a kill.
"""

from collections.abc import Mapping
from itertools import zip_longest

import numpy as np

from foretrack.experiments.config import Config, Span
from foretrack.experiments.records import Choices, Trial

FEWEST_PEERS = 3
RANDOM_POINTS = 8
# Losses that differ in these are not on one scale.
_DEFINE_THE_LOSS = ("architecture", "alpha", "horizon_s", "beta")


class Search:
    """The first seed searches. The others repeat the points that it did not prune."""

    def __init__(self, config: Config, finished: Mapping[tuple[int, int], Trial]) -> None:
        self._config, self._finished = config, finished
        wanted = ((point, seed) for seed in config.seeds for point in range(config.points))
        self.waiting = [key for key in wanted if key not in finished]

    def next(self) -> tuple[int, int, Choices, list[float]] | None:
        """A point, its seed, its choices and its loss limits, unless all must wait for running trials."""
        config, first_seed = self._config, self._config.seeds[0]
        learns, blocked = config.prune or config.method == "optuna", False
        for point, seed in list(self.waiting):
            if not learns:
                found = self._on_grid(point), list[float]()
            elif seed == first_seed:
                needed = range(point - config.at_once + 1)
                if blocked := blocked or any((each, seed) not in self._finished for each in needed):
                    continue
                earlier = [self._finished[each, seed] for each in needed]
                choices = self._on_grid(point) if config.method == "grid" else self._suggested(point, earlier)
                found = choices, limits(choices, earlier) if config.prune else []
            elif first := self._finished.get((point, first_seed)):
                if first.pruned:
                    self.waiting.remove((point, seed))
                    continue
                found = first.choices, []
            else:
                continue
            self.waiting.remove((point, seed))
            return point, seed, *found
        return None

    def _on_grid(self, point: int) -> Choices:
        lists = {name: values for name, values in self._config.search.items() if isinstance(values, list)}
        places = np.unravel_index(point, [len(values) for values in lists.values()])
        return {name: values[place] for (name, values), place in zip(lists.items(), places, strict=True)}

    def _suggested(self, point: int, earlier: list[Trial]) -> Choices:
        """Optuna's TPE sampler, on a study that is built anew from the trials' files."""
        import optuna
        from optuna.distributions import (
            BaseDistribution,
            CategoricalDistribution,
            FloatDistribution,
            IntDistribution,
        )

        def distribution(values: list[int | float | str] | Span) -> BaseDistribution:
            if isinstance(values, list):
                return CategoricalDistribution(values)
            if values.whole:
                return IntDistribution(int(values.low), int(values.high), values.log)
            return FloatDistribution(values.low, values.high, values.log)

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        space = {name: distribution(values) for name, values in self._config.search.items()}
        seed = int(np.random.default_rng([self._config.seeds[0], point]).integers(2**31))
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_POINTS)
        )
        for trial in earlier:
            value = trial.score(self._config.objective)
            study.add_trial(optuna.trial.create_trial(params=trial.choices, distributions=space, value=value))
        return study.ask(space).params


def limits(choices: Choices, earlier: list[Trial]) -> list[float]:
    """The median rule: at each check, the median held-out loss of the comparable trials that ran to their end."""
    curves = [
        [check["held_out_loss"] for check in trial.curve]
        for trial in earlier
        if not trial.pruned and all(trial.choices.get(name) == choices.get(name) for name in _DEFINE_THE_LOSS)
    ]
    by_check = ([loss for loss in losses if loss is not None] for losses in zip_longest(*curves))
    return [float(np.median(losses)) if len(losses) >= FEWEST_PEERS else np.inf for losses in by_check]
