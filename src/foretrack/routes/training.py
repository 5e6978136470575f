"""Training a route model."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
import orjson
import polars as pl
import torch

from foretrack.airspace.region import Region
from foretrack.airspace.reservations import Reservations
from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.learning.export import load_weights, to_onnx
from foretrack.learning.loop import Check, Schedule, fit
from foretrack.learning.modelfile import GRAPH, ModelFile
from foretrack.learning.settings import LOOP_RANGES, check_settings
from foretrack.learning.splits import held_out
from foretrack.routes import analogues
from foretrack.routes.evaluation import Bench, route_table
from foretrack.routes.examples import HistoryExamples, PlanExamples, history_examples, plan_examples
from foretrack.routes.flights import Flights
from foretrack.routes.history import History
from foretrack.routes.model import (
    ARCHITECTURES,
    GENERAL,
    KIND,
    LAYOUT,
    TOKENS,
    WEIGHER,
    RouteModel,
    with_tokens,
)
from foretrack.routes.networks import Deviations, Maastricht, Weigher
from foretrack.routes.plans import Recorded
from foretrack.routes.prediction import Setting
from foretrack.routes.profiles import Profiles
from foretrack.routes.stations import Vocabulary

log = logging.getLogger(__name__)

FEWEST_FLIGHTS = 50
# With fewer flights, the profiles and the network for the time before filing start from the general model's.
FLIGHTS_FOR_A_FRESH_START = 10_000
FEWEST_FLIGHTS_A_TOKEN = 8
BATCH = 64
EPOCHS = {"foretrack": 8, "muac": 120, "weigher": 5}
FEWEST_STEPS = 600
MOST_HELD_OUT = 2048
SETTINGS = {name: LOOP_RANGES[name] for name in ("batch", "learning_rate", "weight_decay")} | {
    "epochs": (1, 10_000)
}


@dataclass(frozen=True)
class Recipe:
    """``region`` defaults to the earlier model's, or to a box round the tracks.

    ``settings`` are those of the network for filed plans. ``credit`` says whose data it is.
    """

    architecture: str = "foretrack"
    region: Region | None = None
    earlier: RouteModel | None = None
    budget_s: float = 1200
    seed: int = 0
    report: Callable[[Check], None] = lambda _: None
    settings: Mapping[str, float] = field(default_factory=dict)
    credit: str = ""

    def __post_init__(self) -> None:
        check_settings(self.settings, SETTINGS, "route models")
        if self.architecture not in ARCHITECTURES:
            raise InputError(
                f"{self.architecture!r} is not an architecture: use {' or '.join(ARCHITECTURES)}"
            )
        if self.earlier and self.earlier.region:
            name = self.earlier.file.name
            if self.architecture != self.earlier.architecture:
                raise InputError(
                    f"{name} has the architecture {self.earlier.architecture}, which --from keeps"
                )
            if self.region not in (None, self.earlier.region):
                raise InputError(f"{name} covers {self.earlier.region}, which --from keeps")


@dataclass(frozen=True)
class Split:
    """Marks on the history. Half of the held-out flights say when to stop, and the others judge the result."""

    learns: Array
    stops: Array
    judges: Array


def split(history: History) -> Split:
    held = held_out((history.takeoff_s * 1000).astype(np.int64))
    judges = held & (history.source % 2 == 0)
    return Split(~held, held & ~judges, judges)


def train(
    history: History, flights: Flights | None, reservations: Reservations | None, recipe: Recipe
) -> ModelFile:
    """Without ``flights``, which hold the plans, the model has only profiles and routes before filing."""
    if len(history) < FEWEST_FLIGHTS:
        raise InputError(f"training needs {FEWEST_FLIGHTS} flown flights, and there are {len(history)}")
    if flights is None and (
        recipe.architecture == "muac" or recipe.region or recipe.settings or reservations
    ):
        raise InputError(
            "the paper's network, a region, settings and reservations need plans: give them with --plans"
        )
    deadline = time.monotonic() + recipe.budget_s
    torch.manual_seed(recipe.seed)
    rng, marks, earlier = np.random.default_rng(recipe.seed), split(history), recipe.earlier
    prior = earlier or (RouteModel.load(GENERAL) if len(history) < FLIGHTS_FOR_A_FRESH_START else None)
    profiles = Profiles.learn(history, (prior or RouteModel.load(GENERAL)).profiles, afresh=not prior)
    dates = [
        f"{datetime.fromtimestamp(each, UTC):%Y-%m-%d}" for each in np.quantile(history.takeoff_s, (0, 1))
    ]
    before: dict[str, Any] = earlier.file.manifest if earlier else {}
    dates += before.get("training_dates", [])
    manifest = {
        "layout": LAYOUT,
        "architecture": recipe.architecture,
        "region": before.get("region"),
        "inputs": before.get("inputs", ["schedule", "history"]),
        "training_dates": [min(dates), max(dates)],
        "flights": len(history),
        "credit": "; ".join(
            dict.fromkeys(filter(None, [*before.get("credit", "").split("; "), recipe.credit]))
        ),
        "profiles": asdict(profiles),
    }
    members = dict(earlier.file.members) if earlier else {}
    if flights is not None:
        region = recipe.region or (earlier and earlier.region) or history.region
        examples = plan_examples(region, profiles, flights, history, reservations, rng)
        if examples is None or len(examples.rows) < FEWEST_FLIGHTS:
            found = 0 if examples is None else len(examples.rows)
            raise InputError(
                f"training needs {FEWEST_FLIGHTS} flights whose plan and track share a flight_id and cross "
                f"the region {region}, and there are {found}"
            )
        log.info("learning from %s plans in the region %s", f"{len(examples.rows):,}", region)
        share = 1 if recipe.architecture == "muac" else 0.75
        members |= _fit_plans(examples, marks, recipe, share * (deadline - time.monotonic()), rng)
        inputs = {*manifest["inputs"], "plan", *["reservations"] * bool(examples.inputs["grid"].any())}
        manifest |= {"region": asdict(region), "inputs": sorted(inputs)}
        del examples
    if recipe.architecture == "muac":
        members.pop(WEIGHER, None)
    else:
        members |= _fit_weigher(history_examples(history, profiles, rng), marks, recipe, prior, deadline, rng)
    return ModelFile(KIND, "the new model", manifest, members)


def judge(
    model: ModelFile, earlier: RouteModel | None, recorded: Recorded, reservations: Reservations | None
) -> tuple[pl.DataFrame, list[str]]:
    """The new model on flights that neither trained nor stopped it, and whether it beats the old or the baseline."""
    new = RouteModel.load(model)
    region = new.region or recorded.history.region
    bench = Bench(recorded, split(recorded.history).judges)
    methods = list(
        bench.methods(Setting(new, reservations=reservations), [earlier] if earlier else [], brief=True)
    )
    try:
        errors = bench.errors(methods, {"region": region.outline})
    except InputError as error:
        return pl.DataFrame(), [f"The new model is not judged, as {error}."]
    verdicts = []
    for part in errors.partition_by("setting"):
        groups = part.partition_by("method")
        rival, ours = groups[-2 if earlier else 0], groups[-1]
        gain = (rival["mean_nm"] - ours["mean_nm"]).to_numpy()
        is_clear = abs(gain.mean()) > 2 * gain.std() / np.sqrt(len(gain)) + 1e-3
        outcome = "is no clear gain on" if not is_clear else "beats" if gain.mean() > 0 else "is worse than"
        against = "old one" if earlier else rival["method"][0]
        new_nm, old_nm = (each["mean_nm"].to_numpy().mean() for each in (ours, rival))
        verdicts.append(
            f"{part['setting'][0].capitalize()}: the new model {outcome} the {against}, "
            f"{new_nm:.2f} NM against {old_nm:.2f} on {len(gain):,} held-out flights."
        )
    return route_table(errors).drop("centre"), verdicts


def _sides(marks: Split, rows: Array, rng: np.random.Generator) -> tuple[Array, list[Array]]:
    """The examples to learn from, and batches of those that say when to stop."""
    stops = rng.permutation(np.flatnonzero(marks.stops[rows]))[:MOST_HELD_OUT]
    return np.flatnonzero(marks.learns[rows]), np.array_split(stops, len(stops) // 256 + 1)


def _fit_plans(
    examples: PlanExamples, marks: Split, recipe: Recipe, budget_s: float, rng: np.random.Generator
) -> dict[str, bytes]:
    network = Maastricht() if recipe.architecture == "muac" else Deviations()
    learns, stops = _sides(marks, examples.rows, rng)
    if not len(learns) or not len(stops[0]):
        raise InputError("the flights with plans are too close in time to hold some out; give more days")
    earlier = recipe.earlier if recipe.earlier and recipe.earlier.region else None
    if earlier:
        load_weights(network, earlier.file.members[GRAPH])
    vocabularies = {}
    for name, capacity in network.TOKENS.items():
        known = earlier.vocabularies[name] if earlier else Vocabulary(np.zeros(0, np.int64))
        keys = examples.inputs[name][learns]
        vocabularies[name] = known.grown(
            keys[:, :5] if recipe.architecture == "muac" else keys, FEWEST_FLIGHTS_A_TOKEN, capacity
        )
    examples.inputs.update(with_tokens(examples.inputs, vocabularies))
    setting = recipe.settings.get
    size, epochs = int(setting("batch", BATCH)), int(setting("epochs", EPOCHS[recipe.architecture]))
    schedule = Schedule(
        max(epochs * len(learns) // size, 1 if "epochs" in recipe.settings else FEWEST_STEPS),
        max(budget_s, 1),
        setting("learning_rate", 1e-3 if earlier else 3e-3),
        setting("weight_decay", Schedule.weight_decay),
        checks=10,
        seed=recipe.seed,
    )
    held = [examples.take(batch) for batch in stops]
    fit(network, lambda rng: examples.degraded(rng.choice(learns, size), rng), held, schedule, recipe.report)
    return {
        GRAPH: to_onnx(network, examples.take(learns[[0, 0, 0]])[0]),
        TOKENS: orjson.dumps({name: each.keys.tolist() for name, each in vocabularies.items()}),
    }


def _fit_weigher(
    examples: HistoryExamples | None,
    marks: Split,
    recipe: Recipe,
    prior: RouteModel | None,
    deadline: float,
    rng: np.random.Generator,
) -> dict[str, bytes]:
    network = Weigher()
    start = prior.file.members.get(WEIGHER) if prior else None
    learns, stops = _sides(marks, examples.rows if examples else np.zeros(0, int), rng)
    if examples is None or min(len(learns), len(stops[0])) < FEWEST_FLIGHTS:
        log.info("too few flights follow others like them to learn routes before filing")
        return {}
    if start:
        load_weights(network, start)
    log.info("learning routes before filing from %s flights", f"{len(examples.rows):,}")
    steps = max((1 if start else EPOCHS["weigher"]) * len(learns) // BATCH, 50 if start else FEWEST_STEPS)
    budget_s = max(deadline - time.monotonic(), 1)
    schedule = Schedule(steps, budget_s, 3e-4 if start else 2e-3, checks=5 if start else 10, seed=recipe.seed)
    every = np.arange(analogues.STATIONS)
    held = [examples.take(batch, every[2::4]) for batch in stops]
    fit(network, lambda rng: examples.degraded(rng.choice(learns, BATCH), rng), held, schedule, recipe.report)
    return {WEIGHER: to_onnx(network, examples.take(learns[:3], every)[0])}
