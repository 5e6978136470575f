"""From tracks to a calibrated anomaly model, of any architecture."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from foretrack.anomaly import sadar
from foretrack.anomaly.aspects import GENERAL_ASPECTS, SITE_ASPECTS, Blend
from foretrack.anomaly.autoencoders import HEADS, NETWORKS
from foretrack.anomaly.course import Course
from foretrack.anomaly.density import emptiness
from foretrack.anomaly.detector import KIND, Detector, Rarity
from foretrack.anomaly.events import Events
from foretrack.anomaly.evidence import Evidence
from foretrack.anomaly.labels import abnormal
from foretrack.anomaly.learned import ARCHITECTURE
from foretrack.anomaly.monitor import GENERAL, open_detector
from foretrack.anomaly.network import UsualNetwork
from foretrack.anomaly.questions import Questions
from foretrack.anomaly.sadar_training import TREES, fit_autoencoder, fit_forest
from foretrack.anomaly.signals import DENSITY, FORECASTER, Signals, held_forecaster
from foretrack.anomaly.windows import Windows, cut_windows, site_of
from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.forecast import learned as forecasting
from foretrack.forecast.spec import Site
from foretrack.learning.export import load_weights, to_onnx
from foretrack.learning.loop import Check, Schedule, fit
from foretrack.learning.modelfile import GRAPH, ModelFile
from foretrack.learning.settings import LOOP_RANGES, Ranges, check_names, check_optimiser, check_ranges
from foretrack.learning.splits import held_out
from foretrack.tracks.faults import flight_starts
from foretrack.tracks.legs import split_legs
from foretrack.tracks.schema import epoch_ms, to_times

log = logging.getLogger(__name__)

ARCHITECTURES = (ARCHITECTURE, sadar.FOREST, *sadar.AUTOENCODERS, *sadar.ENSEMBLES)
FEWEST_FLIGHTS = 5
# With fewer held-out flights than this, a budget of 10 in 1,000 rests on extrapolation.
ENOUGH_HELD_OUT = 400
BATCH = 1024
EXAMPLES_PER_FLIGHT = 300
STEPS = (200, 12_000)
CHECKED_SAMPLES = 16_384
# Kept back from the budget for export and calibration.
FINISHING_S = 30
SETTING_RANGES: Ranges = {
    **LOOP_RANGES,
    "width": (4, 1024),
    "latent": (1, 1024),
    "depth": (1, 16),
    "dropout": (0.0, 0.9),
    "beta": (0.0, 1000.0),
    "trees": (1, 5000),
}

Report = Callable[[Check], None]


@dataclass(frozen=True)
class Recipe:
    """``members`` are trained models for an ensemble to join. A model for use ``anywhere`` learns no place."""

    architecture: str | None = None
    budget_s: float = 1200
    seed: int = 0
    start_from: str | Path | None = None
    forecaster: str | Path | None = None
    members: Sequence[str | Path] = ()
    anywhere: bool = False
    credit: str = ""
    settings: Mapping[str, float] = field(default_factory=dict)
    optimiser: str | None = None

    def __post_init__(self) -> None:
        check_names(filter(None, [self.architecture]), ARCHITECTURES, "an architecture")
        check_ranges(self.settings, SETTING_RANGES)
        check_optimiser(self.optimiser)
        if self.settings.get("width", HEADS) % HEADS:
            raise InputError(f"width must be a multiple of {HEADS}")
        if self.members and self.architecture not in sadar.ENSEMBLES:
            raise InputError(f"only {' and '.join(sadar.ENSEMBLES)} have members")


def setting_names(architecture: str) -> list[str]:
    if architecture == sadar.FOREST:
        return ["trees"]
    return list((NETWORKS[architecture].defaults if architecture in NETWORKS else {}) | dict(LOOP_RANGES))


class Side:
    """The flights on one side of the split. ``normal`` marks those that may be learned from."""

    def __init__(self, evidence: Evidence, site: Site | None, with_events: bool) -> None:
        self.evidence, self.course = evidence, Course(evidence)
        self.normal = ~abnormal(evidence, site)
        if with_events:
            self.normal &= ~Events(evidence, self.course).flights()
        self.flight = evidence.flight[self.course.source]
        self._site = site

    def samples(self, detector: Detector) -> Array:
        rows = np.flatnonzero(detector.covers(self.course) & self.normal[self.flight])
        _require(self.flight[rows], "a minute or more in the air, and altitudes")
        return rows

    @cached_property
    def windows(self) -> Windows:
        assert self._site
        windows = cut_windows(self.evidence, self._site)
        windows = windows[self.normal[windows.flights]]
        _require(windows.flights, "10 unbroken minutes in the air")
        return windows


def _require(flights: Array, what: str) -> None:
    if len(np.unique(flights)) < FEWEST_FLIGHTS:
        raise InputError(
            f"too little to train on: it takes {FEWEST_FLIGHTS} normal flights to learn from and "
            f"{FEWEST_FLIGHTS} to hold out, each with {what}, in the model's region"
        )


class Material:
    """Whole flights by date: the validation data and every eighth day are held out.

    Several models can be trained on it, and share what is prepared.
    """

    def __init__(self, tracks: pl.DataFrame, validation: pl.DataFrame | None) -> None:
        tracks = split_legs(tracks)
        starts = flight_starts(tracks)
        _require(np.flatnonzero(starts), "a minute or more in the air")
        held = held_out(epoch_ms(tracks)[starts], validation is not None)[np.cumsum(starts) - 1]
        checking = [tracks.filter(held)]
        if validation is not None:
            checking.append(split_legs(validation).with_columns(pl.col("flight_id") + " (validation)"))
        self.learning = Evidence(tracks.filter(~held))
        self.checking = Evidence(pl.concat(checking, how="diagonal"))
        self._sides: dict[tuple[Site | None, bool], tuple[Side, Side]] = {}

    @cached_property
    def site(self) -> Site:
        return site_of(self.learning)

    def sides(self, site: Site | None, with_events: bool) -> tuple[Side, Side]:
        key = (site, with_events)
        if key not in self._sides:
            self._sides[key] = Side(self.learning, *key), Side(self.checking, *key)
        return self._sides[key]


def train(
    tracks: pl.DataFrame, validation: pl.DataFrame | None, recipe: Recipe, report: Report = lambda _: None
) -> ModelFile:
    started = time.monotonic()
    return calibrated(*fit_detector(Material(tracks, validation), recipe, report, started))


def fit_detector(
    material: Material, recipe: Recipe, report: Report, started: float
) -> tuple[ModelFile, Side]:
    """A model whose scores are still raw, and the flights to calibrate it on. The budget counts from ``started``."""
    deadline = started + recipe.budget_s - min(FINISHING_S, recipe.budget_s / 2)
    given = [recipe.start_from] if recipe.start_from else recipe.members
    earlier = [open_detector(ModelFile.load(model, KIND)) for model in given]
    architecture = _architecture(recipe, earlier)
    ours = architecture == ARCHITECTURE
    forecaster = _forecaster(recipe, earlier) if ours else None
    if recipe.settings:
        changeable = [name for name in setting_names(architecture) if not earlier or name in LOOP_RANGES]
        check_names(
            recipe.settings, changeable, f"a setting of {'continued training' if earlier else architecture}"
        )
    learning = material.learning
    site = None if recipe.anywhere else (earlier[0].site if earlier else None) or material.site
    training, held = material.sides(site, ours)
    continued = earlier[0].file.manifest.get("settings", {}) if recipe.start_from else {}
    recipe = replace(recipe, settings=continued | dict(recipe.settings))
    log.info(
        "Training on %s flights, and holding out %s; %s others are not normal.",
        *(f"{count:,}" for count in (training.normal.sum(), held.normal.sum())),
        f"{(~training.normal).sum() + (~held.normal).sum():,}",
    )
    spans = training.course.span_s[training.course.flying]
    first, last = to_times(np.array([learning.ms.min(), learning.ms.max()]))
    manifest = {
        "architecture": architecture,
        "settings": recipe.settings,
        "site": site and asdict(site),
        "longest_span_s": max(float(np.quantile(np.append(spans, 0), 0.9999)), 50),
        "calibration": {"raw": [0, 1], "score": [0, 1]},
        "training": {
            "from": first.date().isoformat(),
            "to": last.date().isoformat(),
            "flights": int(training.normal.sum()),
            "held_out_flights": int(held.normal.sum()),
            "seed": recipe.seed,
            "optimiser": recipe.optimiser,
            "continues": [detector.file.manifest.get("training") for detector in earlier],
            "credit": recipe.credit,
        },
    }
    file = ModelFile(KIND, architecture, manifest, {})
    if forecaster:
        file = _fit_ours(file, forecaster, training, held, earlier, recipe, deadline, report)
    else:
        file = _fit_sadar(file, training, held, earlier, recipe, deadline, report)
    return file, held


def _architecture(recipe: Recipe, earlier: list[Detector]) -> str:
    name = recipe.architecture or (earlier[0].architecture if earlier else ARCHITECTURE)
    if name != ARCHITECTURE and (recipe.anywhere or recipe.forecaster):
        raise InputError(f"{name} always learns a place, and uses no forecaster")
    if recipe.start_from:
        if recipe.members or name != earlier[0].architecture or name == sadar.FOREST:
            raise InputError(
                f"{name} cannot continue from {earlier[0].name}, a {earlier[0].architecture} model"
            )
        if recipe.anywhere and earlier[0].site:
            raise InputError(
                f"{earlier[0].name} has learned a place, so it cannot become a model for anywhere"
            )
    elif any(one.architecture == ARCHITECTURE or one.site != earlier[0].site for one in earlier):
        raise InputError("the members of an ensemble must be SADAR detectors, trained on the same flights")
    return name


def _forecaster(recipe: Recipe, earlier: list[Detector]) -> ModelFile:
    if earlier and not recipe.forecaster:
        return held_forecaster(earlier[0].file)
    return forecasting.Learned(ModelFile.load(recipe.forecaster or GENERAL, forecasting.KIND)).file


def _fit_ours(
    file: ModelFile,
    forecaster: ModelFile,
    training: Side,
    held: Side,
    earlier: list[Detector],
    recipe: Recipe,
    deadline: float,
    report: Report,
) -> ModelFile:
    blank = Detector(file)
    site, rows, held_rows = blank.site, training.samples(blank), held.samples(blank)
    questions = Questions(training.course, site)
    torch.manual_seed(recipe.seed)
    network = UsualNetwork(site.radius_km if site else None)
    continues = bool(earlier) and earlier[0].site == site
    if continues:
        load_weights(network, earlier[0].file.members[GRAPH])
    elif earlier:
        log.warning("%s knows no place, so only its forecaster is carried over.", earlier[0].name)
    flights, settings = int(training.normal.sum()), recipe.settings
    batch = int(settings.get("batch", BATCH))
    schedule = Schedule(
        steps=int(settings.get("steps") or np.clip(EXAMPLES_PER_FLIGHT * flights / batch, *STEPS)),
        budget_s=max(deadline - time.monotonic(), 1),
        learning_rate=settings.get("learning_rate", 6e-3) / (4 if continues else 1),
        weight_decay=settings.get("weight_decay", 0.02),
        checks=int(settings.get("checks", 10)),
        seed=recipe.seed,
        optimiser=recipe.optimiser,
    )
    checked = Questions(held.course, site).ask(held_rows[:: len(held_rows) // CHECKED_SAMPLES + 1])
    fit(
        network,
        lambda rng: (questions.ask(np.sort(rng.choice(rows, batch)), rng), {}),
        [(checked, {})],
        schedule,
        report,
    )
    members = {GRAPH: to_onnx(network, checked), FORECASTER + GRAPH: forecaster.members[GRAPH]}
    if site:
        members[DENSITY] = emptiness(questions.place[rows], site.radius_km, flights).tobytes()
    inputs = {name: list(values.shape[1:]) for name, values in checked.items()}
    file = _with(replace(file, members=members), inputs=inputs, forecaster=forecaster.manifest)
    values = Signals(file, site)(held.course, held_rows).values
    aspects = SITE_ASPECTS if site else GENERAL_ASPECTS
    return _with(
        file, blend=asdict(Blend.fit(aspects, values, held.course, held_rows, held.flight[held_rows]))
    )


def _fit_sadar(
    file: ModelFile,
    training: Side,
    held: Side,
    earlier: list[Detector],
    recipe: Recipe,
    deadline: float,
    report: Report,
) -> ModelFile:
    checking = held.windows
    members = {name: content for detector in earlier for name, content in detector.file.members.items()}
    parts = [part for detector in earlier for part in detector.file.manifest["members"]]
    if not recipe.members:
        windows = training.windows
        parts = parts or list(sadar.ENSEMBLE_MEMBERS if file.name in sadar.ENSEMBLES else [file.name])
        for done, part in enumerate(parts):
            name, budget_s = (
                sadar.member_name(part),
                max(deadline - time.monotonic(), 1) / (len(parts) - done),
            )
            members[name] = (
                fit_forest(windows, recipe.seed, int(recipe.settings.get("trees", TREES)))
                if part == sadar.FOREST
                else fit_autoencoder(
                    part,
                    windows,
                    checking,
                    budget_s,
                    recipe.seed,
                    members.get(name),
                    recipe.settings,
                    recipe.optimiser,
                    report,
                )
            )
    elif len(set(parts)) < len(parts):
        raise InputError("the members of an ensemble must be of different architectures")
    file, usual = replace(file, members=members), {}
    for part in parts:
        scores = sadar.in_chunks(sadar.member_scorer(file, part), checking.values())[0]
        usual[part] = {"mean": float(scores.mean()), "deviation": max(float(scores.std()), 1e-6)}
    return _with(file, inputs={"windows": list(checking[:1].values().shape[1:])}, members=usual)


def calibrated(file: ModelFile, held: Side) -> ModelFile:
    detector = open_detector(file)
    judged = detector.judge(held.evidence, held.course, held.samples(detector))
    peaks = held.evidence.by_flight(judged.rows, judged.raw)
    scored = held.normal & np.isfinite(peaks)
    peaks, ms = peaks[scored], held.evidence.ms[held.evidence.first[scored]]
    _require(np.arange(len(peaks)), "enough unbroken flight for a score")
    if len(peaks) < ENOUGH_HELD_OUT:
        log.warning(
            "Only %s flights were held out, so the share of flights alerted may be far from the budget. "
            "About %s make it dependable.",
            *(len(peaks), ENOUGH_HELD_OUT),
        )
    return _with(file, calibration=asdict(Rarity.fit(peaks, ms)))


def _with(file: ModelFile, **entries: Any) -> ModelFile:
    return replace(file, manifest=file.manifest | entries)
