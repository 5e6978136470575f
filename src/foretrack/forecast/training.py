"""From tracks to a calibrated model file."""

import logging
import pkgutil
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

import numpy as np
import polars as pl
import torch

from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.forecast.architectures import SETTING_RANGES, architecture
from foretrack.forecast.calibration import calibrate
from foretrack.forecast.learned import KIND, Calibration, Learned
from foretrack.forecast.paths import KNOTS_S
from foretrack.forecast.scene import Scene
from foretrack.forecast.spec import INPUT_GROUPS, Spec
from foretrack.forecast.survey import is_sparse, survey
from foretrack.learning.export import load_weights, to_onnx
from foretrack.learning.loop import Check, Examples, Schedule, fit
from foretrack.learning.modelfile import GRAPH, ModelFile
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

    def __post_init__(self) -> None:
        for name, value in self.settings.items():
            least, most = SETTING_RANGES.get(name, (value, value))
            if not least <= value <= most:
                raise InputError(f"{name} must be from {least} to {most}, not {value:g}")


def train(
    tracks: pl.DataFrame,
    validation: pl.DataFrame | None,
    recipe: Recipe,
    start: Learned | None = None,
    report: Callable[[Check], None] = lambda _: None,
) -> ModelFile:
    started = time.monotonic()
    fixes, held = _split(tracks, validation)
    spec = _continued_spec(start, recipe) if start else _new_spec(fixes, ~held, recipe)
    design, settings, scene = architecture(spec.architecture), spec.options, Scene(fixes, spec)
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

    inputs, labels = design.inputs(scene), design.labels(scene)

    # Without a place, left and right are alike, so half of such examples are seen in a mirror.
    mirrored_share = 0.5 * (settings["placeless"] if spec.site else 1) if "placeless" in settings else 0

    def examples(rows: Array, rng: np.random.Generator | None = None) -> Examples:
        frames, speed = scene.frames(rows, rng.random(len(rows)) < mirrored_share if rng else None)
        return inputs(rows, frames, speed, rng), labels(rows, frames)

    rng = np.random.default_rng(recipe.seed)
    torch.manual_seed(recipe.seed)
    network = pkgutil.resolve_name(design.network)(spec)
    if start:
        load_weights(network, start.file.members[GRAPH])
    elif hasattr(network, "adapt"):
        network.adapt(scene, training)
    checked = _some(checking, CHECKED_EXAMPLES, rng)
    batches = [examples(rows) for rows in np.array_split(checked, len(checked) // 2048 + 1)]
    batch = int(settings["batch"])
    schedule = Schedule(
        steps=max(round(settings["examples_per_flight"] * (~held).sum() / batch), FEWEST_STEPS),
        budget_s=max(
            recipe.budget_s - (time.monotonic() - started) - min(FINISHING_S, recipe.budget_s / 2), 1
        ),
        learning_rate=settings["learning_rate"] / (4 if start else 1),
        weight_decay=settings["weight_decay"],
        seed=recipe.seed,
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
            "continues": start and start.file.manifest.get("training"),
            "credit": recipe.credit,
        },
    }
    file = ModelFile(KIND, spec.architecture, manifest, {GRAPH: to_onnx(network, example)})
    calibration = calibrate(Learned(file), scene, _some(checking, CALIBRATION_EXAMPLES, rng), design.guarded)
    calibration = calibration.widened(settings.get("widen", 1))
    if calibration.trust < 1:
        log.warning(
            "On the held-out flights the network was not surely better than dead reckoning, so the model "
            "applies %.0f%% of its corrections. Train on more flights or for longer, or continue from 'general'.",
            100 * calibration.trust,
        )
    return replace(file, manifest=manifest | {"calibration": asdict(calibration)})


def _split(tracks: pl.DataFrame, validation: pl.DataFrame | None) -> tuple[Fixes, Array]:
    """All flights, and a mark on those held out: the validation data, and days set aside from the rest."""
    parts = [clean(tracks).tracks]
    if validation is not None:
        parts.append(clean(validation).tracks.with_columns(pl.col("flight_id") + " (validation)"))
    fixes = Fixes(pl.concat(parts, how="diagonal"))
    held = fixes.first >= parts[0].height
    held[~held] = held_out(fixes.ms[fixes.first[~held]], beside_validation=bool(held.any()))
    if held.all():
        raise InputError("too little to train on: it takes at least two flights")
    return fixes, held


def _new_spec(fixes: Fixes, training: Array, recipe: Recipe) -> Spec:
    name = recipe.architecture or "foretrack"
    design = architecture(name)
    _check_names(recipe.without, INPUT_GROUPS, "a group of inputs")
    _check_names(list(recipe.settings), list(design.settings), f"a setting of {name}")
    settings = design.settings | (design.sparse_settings if is_sparse(fixes) else {}) | dict(recipe.settings)
    return survey(fixes, training, name, list(recipe.without), settings)


def _continued_spec(start: Learned, recipe: Recipe) -> Spec:
    if recipe.without or recipe.architecture not in (None, start.spec.architecture):
        raise InputError(f"training that continues from {start.name} keeps its architecture and inputs")
    changeable = ("batch", "learning_rate", "weight_decay", "examples_per_flight", "widen")
    _check_names(list(recipe.settings), changeable, "a setting that continued training can change")
    return replace(start.spec, options=start.spec.options | {"widen": 1} | dict(recipe.settings))


def _check_names(names: Sequence[str], known: Sequence[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{name!r} is not {what}; choose from {', '.join(known)}")


def _some(rows: Array, most: int, rng: np.random.Generator) -> Array:
    return np.sort(rng.choice(rows, min(most, len(rows)), replace=False))
