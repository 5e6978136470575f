"""Running a sweep. This process alone writes to its folder, so workers need only read the flights."""

import logging
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from foretrack.errors import InputError
from foretrack.experiments.config import Config, read_config
from foretrack.experiments.records import Records, Trial
from foretrack.experiments.search import Search
from foretrack.experiments.sweep_report import write_sweep_report
from foretrack.experiments.tracking import Tracker
from foretrack.experiments.trials import Job, forget_flights
from foretrack.ingest.workers import Workers
from foretrack.output.tables import write_table
from foretrack.output.text import cell
from foretrack.progress import task
from foretrack.readers import ReadOptions

log = logging.getLogger(__name__)


def sweep(
    config: str | Path,
    out: str | Path | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    reading: ReadOptions | None = None,
) -> Records:
    """Run the trials that ``out`` does not yet hold. It is ``NAME.sweep`` by default, after the config."""
    plan = read_config(config, reading)
    folder = Path(out or f"{plan.name}.sweep")
    if folder.is_file():
        raise InputError(f"{folder}: is a file; name a folder for the sweep")
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(folder / ".lock", timeout=0))
        except Timeout:
            raise InputError(f"{folder}: another sweep is running in this folder") from None
        held.enter_context(_each_notice_once())
        held.callback(forget_flights)
        records = Records.begin(folder, _head(plan))
        search, tracker = Search(plan, records.trials), Tracker(plan, records)
        if records.trials:
            log.info("Resuming after %s finished trials.", len(records.trials))
        alone = len(search.waiting) < 2 and not scheduler
        with Workers(1 if alone else workers, scheduler) as pool, task("Trials") as advance:
            advance(_share(records, plan))
            for trial, model in pool.as_finished(lambda: _next_job(plan, search, records)):
                if model:
                    model.save(records.model_path(trial))
                records.add(trial)
                advance(_share(records, plan))
                log.info(_account(trial, records, plan))
                tracker.record(trial)
        records.name_best_model(drop_others=plan.keep == "best")
        write_table(records.table(), folder / "trials.csv")
        write_sweep_report(records, folder / "report.html")
    return records


def _head(config: Config) -> dict[str, Any]:
    """All that decides a trial's result. More seeds, or more of Optuna's trials, may be added later."""
    return {
        "model": config.model,
        "data": config.data.fingerprint(),
        "files": config.named_files(),
        "settings": config.settings,
        "search": list(config.search.items()),
        "method": config.method,
        "first seed": config.seeds[0],
        "objective": config.objective,
        "prune": config.prune,
        "at_once": config.at_once,
        "budget": config.budget_s,
    }


def _next_job(config: Config, search: Search, records: Records) -> Job | None:
    if not (chosen := search.next()):
        return None
    best = records.best.score(config.objective) if records.best else math.inf
    keep_below = {"best": best, "all": math.inf, "none": -math.inf}[config.keep]
    return Job(config, records.head["data"], *chosen, keep_below)


def _share(records: Records, config: Config) -> float:
    return len(records.trials) / (config.points * len(config.seeds))


def _account(trial: Trial, records: Records, config: Config) -> str:
    choices = "".join(f"  {name}={cell(value)}" for name, value in trial.choices.items())
    value = trial.measures.get(config.objective, math.nan)
    outcome = "pruned" if trial.pruned else f"{config.objective} {value:.4g}"
    done = f"{len(records.trials)}/{config.points * len(config.seeds)}"
    return f"{done}  trial {trial.name}{choices}  {outcome}  {trial.seconds:.0f} s"


@contextmanager
def _each_notice_once() -> Iterator[None]:
    """Every worker reads the same flights, and every trial splits them alike."""
    seen: set[tuple[int, str]] = set()
    handlers = list(logging.getLogger("foretrack").handlers)

    def is_new(record: logging.LogRecord) -> bool:
        key, count = (record.levelno, record.getMessage()), len(seen)
        seen.add(key)
        return len(seen) > count

    for handler in handlers[:1]:
        handler.addFilter(is_new)
    try:
        yield
    finally:
        for handler in handlers[:1]:
            handler.removeFilter(is_new)
