"""A sweep's folder: what was asked, and a file for each finished trial."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from foretrack.errors import InputError
from foretrack.files import atomic
from foretrack.output.tables import write_json

FORMAT_VERSION = 1
BEST = "best.model"
_HEAD = "sweep.json"

Value = int | float | str
Choices = dict[str, Value]


def sign(measure: str) -> int:
    """Multiplied by this, lower is better."""
    return -1 if measure.endswith(("auc", "found")) else 1


@dataclass(frozen=True)
class Trial:
    """One combination of choices, trained with one seed. ``curve`` has the step and the losses of each check."""

    point: int
    seed: int
    choices: Choices
    pruned: bool
    measures: dict[str, float]
    curve: list[dict[str, float | None]]
    seconds: float

    @property
    def name(self) -> str:
        return f"{self.point:04}-seed{self.seed}"

    def score(self, objective: str) -> float:
        return (
            math.inf
            if self.pruned
            else sign(objective) * self.measures.get(objective, sign(objective) * math.inf)
        )


class Records:
    """A trial's file appears whole or not at all, so a sweep may be killed at any moment."""

    def __init__(self, folder: Path) -> None:
        if not (folder / _HEAD).is_file():
            raise InputError(f"{folder}: is not the folder of a sweep")
        self.folder, self.head = folder, _load(folder / _HEAD, dict[str, Any])
        if self.head.get("format_version") != FORMAT_VERSION:
            raise InputError(f"{folder}: this sweep has a newer format; upgrade Foretrack to read it")
        trials = (_load(path, Trial) for path in sorted(folder.glob("trials/[0-9]*.json")))
        self.trials: dict[tuple[int, int], Trial] = {(trial.point, trial.seed): trial for trial in trials}
        self.objective: str = self.head["objective"]

    @classmethod
    def begin(cls, folder: Path, head: dict[str, Any]) -> "Records":
        """Start or resume. Trials of another config or other flights must not mix with these."""
        head = {"format_version": FORMAT_VERSION, **msgspec.json.decode(msgspec.json.encode(head))}
        if (folder / _HEAD).exists():
            earlier = cls(folder)
            changed = [key for key, value in head.items() if earlier.head.get(key) != value]
            if changed and earlier.trials:
                raise InputError(
                    f"{folder}: holds a sweep with different {' and '.join(changed)}; name another folder with --out"
                )
        elif any(not path.name.startswith(".") for path in folder.iterdir()):
            raise InputError(f"{folder}: holds other files; name a new folder with --out")
        write_json(head, folder / _HEAD)
        for name in ("trials", "models"):
            (folder / name).mkdir(exist_ok=True)
        return cls(folder)

    def add(self, trial: Trial) -> None:
        write_json(trial, self.folder / "trials" / f"{trial.name}.json")
        self.trials[trial.point, trial.seed] = trial

    def model_path(self, trial: Trial) -> Path:
        return self.folder / "models" / f"{trial.name}.model"

    @property
    def best(self) -> Trial | None:
        return min(
            self.trials.values(), key=lambda trial: (trial.score(self.objective), trial.name), default=None
        )

    def name_best_model(self, drop_others: bool) -> None:
        best = self.best
        if best and self.model_path(best).exists():
            with atomic(self.folder / BEST) as partial:
                shutil.copyfile(self.model_path(best), partial)
        for trial in self.trials.values():
            if drop_others and trial is not best:
                self.model_path(trial).unlink(missing_ok=True)

    @property
    def searched(self) -> list[str]:
        return [name for name, _ in self.head["search"]]

    @property
    def measures(self) -> list[str]:
        return list(dict.fromkeys(name for trial in self.trials.values() for name in trial.measures))

    def table(self) -> pl.DataFrame:
        """A row for each trial."""
        rows = [
            {"point": trial.point, "seed": trial.seed, **trial.choices, "pruned": trial.pruned}
            | {"seconds": round(trial.seconds, 1), **trial.measures}
            for _, trial in sorted(self.trials.items())
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def ranking(self, measure: str) -> pl.DataFrame:
        """A row for each combination, best first: the mean over its seeds, and their standard deviation."""
        if measure not in self.measures:
            raise InputError(
                f"{self.folder}: no trial has {measure!r}; choose from {', '.join(self.measures)}"
            )
        finished = self.table().filter(~pl.col("pruned")).drop_nulls(measure)
        ranking = finished.group_by("point", *self.searched, maintain_order=True).agg(
            pl.mean(measure), deviation=pl.std(measure), seeds=pl.len()
        )
        return ranking.sort(sign(measure) * pl.col(measure), "point")


def _load(path: Path, shape: Any) -> Any:
    try:
        return msgspec.json.decode(path.read_bytes(), type=shape)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: is damaged ({error}); remove it, and that work is done again") from None
