"""From tracks to a calibrated model file."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import polars as pl
import torch

from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.forecast.architectures import SETTING_RANGES
from foretrack.forecast.calibration import calibrate
from foretrack.forecast.learned import KIND, Calibration, Learned
from foretrack.forecast.own import Design, design_of
from foretrack.forecast.paths import KNOTS_S
from foretrack.forecast.scene import Scene
from foretrack.forecast.spec import INPUT_GROUPS, Spec
from foretrack.forecast.survey import survey
from foretrack.learning.export import load_weights, to_onnx
from foretrack.learning.loop import Check, Eager, Examples, Network, Schedule, fit
from foretrack.learning.modelfile import GRAPH, ModelFile
from foretrack.learning.settings import LOOP_RANGES, check_names, check_optimiser, check_ranges
from foretrack.learning.splits import held_out
from foretrack.tracks.cleaning import clean
from foretrack.tracks.fixes import Fixes
from foretrack.tracks.schema import on_ground, to_times

log = logging.getLogger(__name__)

FEWEST_STEPS = 300
CHECKED_EXAMPLES = 16_384
CALIBRATION_EXAMPLES = 60_000
# Kept back from the budget for export and calibration.
FINISHING_S = 30


@dataclass(frozen=True)
class Recipe:
    """``settings`` override the architecture's. ``credit`` says whose data it was, and goes into the file."""

    architecture: str | None = None
    budget_s: float = 1200
    seed: int = 0
    without: Sequence[str] = ()
    settings: Mapping[str, float] = field(default_factory=dict)
    credit: str = ""
    optimiser: str | None = None

    def __post_init__(self) -> None:
        check_ranges(self.settings, SETTING_RANGES)
        check_names(self.without, INPUT_GROUPS, "a group of inputs")
        check_optimiser(self.optimiser)


def setting_names(design: Design) -> list[str]:
    return list(design.settings | dict.fromkeys(LOOP_RANGES))


class Material:
    """Clean flights, and a mark on those ``held`` out: the validation data, and days set aside from the rest.

    Several models can be trained on it, and share what is prepared.
    """

    def __init__(self, tracks: pl.DataFrame, validation: pl.DataFrame | None) -> None:
        parts = [clean(tracks).tracks]
        if validation is not None:
            parts.append(clean(validation).tracks.with_columns(pl.col("flight_id") + " (validation)"))
        self.fixes = fixes = Fixes(pl.concat(parts, how="diagonal"))
        self.held = held = fixes.first >= parts[0].height
        held[~held] = held_out(fixes.ms[fixes.first[~held]], beside_validation=bool(held.any()))
        if held.all():
            raise InputError("too little to train on: it takes at least two flights")
        self._surveys: dict[tuple[object, ...], Spec] = {}
        self._scene: Scene | None = None

    def spec(self, design: Design, recipe: Recipe) -> Spec:
        check_names(recipe.settings, setting_names(design), f"a setting of {design.name}")
        known = design.architecture
        if known.follows_paper and "place" in recipe.without:
            raise InputError(f"{design.name} works in absolute positions, so it cannot do without place")
        key = (known.follows_paper, *recipe.without)
        if key not in self._surveys:
            self._surveys[key] = survey(
                self.fixes, ~self.held, "", list(recipe.without), {}, known.follows_paper
            )
        spec = self._surveys[key]
        defaults = known.settings | (known.sparse_settings if spec.sparse else {}) | design.own_settings
        return replace(
            spec, architecture=design.name, options=spec.options | defaults | dict(recipe.settings)
        )

    def scene(self, spec: Spec) -> Scene:
        alike = self._scene if self._scene and self._scene.spec.baseline_s == spec.baseline_s else None
        self._scene = alike.with_spec(spec) if alike else Scene(self.fixes, spec)
        return self._scene


@dataclass(frozen=True)
class Fitted:
    """A trained network, before the slow steps that make it a model file. ``file`` has no graph yet."""

    network: Network
    file: ModelFile
    scene: Scene
    example: Mapping[str, Array]
    calibration_rows: Array
    guarded: bool

    def draft(self) -> Learned:
        """The network's own best guesses, run by PyTorch. Its bands are not calibrated."""
        model = Learned(self.file, Eager(self.network, self.example))
        reached = self.scene.spec.options.get("horizon_s", np.inf) >= KNOTS_S
        model.calibration = replace(model.calibration, last_knot=int(reached.sum()) - 1)
        return model

    def finished(self) -> ModelFile:
        file = replace(self.file, members={GRAPH: to_onnx(self.network, self.example)})
        calibration = calibrate(Learned(file), self.scene, self.calibration_rows, self.guarded)
        calibration = calibration.widened(self.scene.spec.options.get("widen", 1))
        if calibration.trust < 1:
            log.warning(
                "On the held-out flights the network was not surely better than dead reckoning, so the model "
                "applies %.0f%% of its corrections. Train on more flights or for longer, or continue from 'general'.",
                100 * calibration.trust,
            )
        return replace(file, manifest=file.manifest | {"calibration": asdict(calibration)})


def train(
    tracks: pl.DataFrame,
    validation: pl.DataFrame | None,
    recipe: Recipe,
    start: Learned | None = None,
    report: Callable[[Check], None] = lambda _: None,
) -> ModelFile:
    started = time.monotonic()
    return fit_network(Material(tracks, validation), recipe, start, report, started).finished()


def fit_network(
    material: Material, recipe: Recipe, start: Learned | None, report: Callable[[Check], None], started: float
) -> Fitted:
    """The budget counts from the monotonic time ``started``."""
    fixes, held = material.fixes, material.held
    design = design_of(recipe.architecture or (start.spec.architecture if start else "foretrack"))
    spec = _continued_spec(start, design, recipe) if start else material.spec(design, recipe)
    settings, scene = spec.options, material.scene(spec)
    usable = scene.seasoned & ~on_ground(fixes.tracks) & (fixes.ms < fixes.ms[fixes.last[fixes.flight]])
    if start:
        usable &= start.covers(scene, np.arange(len(fixes)))
    training, checking = (np.flatnonzero(usable & side[fixes.flight]) for side in (~held, held))
    if not len(training) or not len(checking):
        raise InputError(
            "too little to train on: it takes at least two flights with a minute or more in the air, "
            "and altitudes" + (f", within the region and sampling rate of {start.name}" if start else "")
        )
    log.info("Training on %s flights, and holding out %s.", f"{(~held).sum():,}", f"{held.sum():,}")

    inputs, labels = design.architecture.inputs(scene), design.architecture.labels(scene)

    # Without a place, left and right are alike, so half of such examples are seen in a mirror.
    mirrored_share = 0.5 * (settings["placeless"] if spec.site else 1) if "placeless" in settings else 0

    def examples(rows: Array, rng: np.random.Generator | None = None) -> Examples:
        frames, speed = scene.frames(rows, rng.random(len(rows)) < mirrored_share if rng else None)
        return inputs(rows, frames, speed, rng), labels(rows, frames)

    rng = np.random.default_rng(recipe.seed)
    torch.manual_seed(recipe.seed)
    network = design.network(spec)
    if start:
        load_weights(network, start.file.members[GRAPH])
    elif hasattr(network, "adapt"):
        network.adapt(scene, training)  # type: ignore[operator]
    checked = _some(checking, CHECKED_EXAMPLES, rng)
    batches = [examples(rows) for rows in np.array_split(checked, len(checked) // 2048 + 1)]
    batch = int(settings["batch"])
    schedule = Schedule(
        steps=int(settings.get("steps", 0))
        or max(round(settings["examples_per_flight"] * (~held).sum() / batch), FEWEST_STEPS),
        budget_s=max(
            recipe.budget_s - (time.monotonic() - started) - min(FINISHING_S, recipe.budget_s / 2), 1
        ),
        learning_rate=settings["learning_rate"] / (4 if start else 1),
        weight_decay=settings["weight_decay"],
        checks=int(settings.get("checks", Schedule.checks)),
        seed=recipe.seed,
        optimiser=recipe.optimiser,
    )
    checks = fit(
        network, lambda rng: examples(np.sort(rng.choice(training, batch)), rng), batches, schedule, report
    )

    first, last = to_times(np.array([fixes.ms[training].min(), fixes.ms[training].max()]))
    example = examples(np.resize(checked, 3))[0]
    manifest = {
        "spec": asdict(spec),
        "inputs": {name: list(values.shape[1:]) for name, values in example.items()},
        "knots_s": KNOTS_S,
        "calibration": asdict(Calibration.none()),
        "training": {
            "from": first.date().isoformat(),
            "to": last.date().isoformat(),
            "flights": int((~held).sum()),
            "held_out_flights": int(held.sum()),
            "steps": checks[-1].step,
            "held_out_loss": min(check.held_out_loss for check in checks),
            "seed": recipe.seed,
            "optimiser": recipe.optimiser,
            "continues": start and start.file.manifest.get("training"),
            "credit": recipe.credit,
        },
    }
    file = ModelFile(KIND, spec.architecture, manifest, {})
    calibration_rows = _some(checking, CALIBRATION_EXAMPLES, rng)
    return Fitted(network, file, scene, example, calibration_rows, design.architecture.guarded)


def _continued_spec(start: Learned, design: Design, recipe: Recipe) -> Spec:
    if recipe.without or design.name != start.spec.architecture:
        raise InputError(f"training that continues from {start.name} keeps its architecture and inputs")
    changeable = (*LOOP_RANGES, "examples_per_flight", "widen")
    check_names(recipe.settings, changeable, "a setting that continued training can change")
    options = design.settings | start.spec.options | {"widen": 1} | dict(recipe.settings)
    if "examples_per_flight" in recipe.settings and "steps" not in recipe.settings:
        options.pop("steps", None)
    return replace(start.spec, options=options)


def _some(rows: Array, most: int, rng: np.random.Generator) -> Array:
    return np.sort(rng.choice(rows, min(most, len(rows)), replace=False))
