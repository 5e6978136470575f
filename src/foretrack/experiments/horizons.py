"""The paper's contour: one model's loss over the length of its history and of its prediction."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import torch

from foretrack.errors import InputError
from foretrack.forecast.learned import KIND, Learned
from foretrack.forecast.own import design_of
from foretrack.forecast.recurrent import OffsetNetwork
from foretrack.forecast.recurrent_inputs import RecurrentInputs, RecurrentLabels, steps_s
from foretrack.forecast.scene import Scene
from foretrack.learning.export import load_weights
from foretrack.learning.modelfile import GRAPH, ModelFile
from foretrack.output.report import Section, figure, write_report
from foretrack.tracks.cleaning import clean
from foretrack.tracks.fixes import Fixes
from foretrack.tracks.schema import on_ground

# As multiples of the history that the model was trained with. For 900 s, they are the paper's 300 to 1,800 s.
HISTORIES = np.array([1, 2, 3, 4, 5, 6]) / 3
HORIZONS_S = (50, 150, 300, 450, 600, 900, 1200, 1500, 1800)
EXAMPLES = 8192


def horizon_losses(
    model: str | Path, tracks: pl.DataFrame, progress: Callable[[float], None] = lambda _: None
) -> pl.DataFrame:
    """A row for each history and horizon. Every cell starts from the same fixes, which have the longest history."""
    learned = Learned(ModelFile.load(model, KIND))
    design = design_of(learned.spec.architecture)
    if not issubclass(design.network, OffsetNetwork):
        raise InputError(
            f"{model}: its history has a fixed length; this needs one of the paper's, such as an lstm"
        )
    spec = replace(learned.spec, options=design.settings | learned.spec.options)
    network = design.network(spec).eval()
    load_weights(network, learned.file.members[GRAPH])
    step_s = spec.options["step_s"]
    histories = np.unique(np.maximum(np.round(HISTORIES * spec.options["history_s"] / step_s), 1)) * step_s
    longest = replace(spec, options=spec.options | {"history_s": histories[-1], "horizon_s": HORIZONS_S[-1]})
    fixes = Fixes(clean(tracks).tracks)
    scene, (past_s, future_s) = Scene(fixes, longest), steps_s(longest)
    usable = learned.covers(scene, np.arange(len(fixes))) & ~on_ground(fixes.tracks)
    usable &= fixes.ms - fixes.ms[fixes.history_start] >= 1000 * histories[-1]
    usable &= fixes.ms + 1000 * step_s <= fixes.ms[fixes.last[fixes.flight]]
    rows = np.flatnonzero(usable)
    if not len(rows):
        raise InputError(f"no flight lasts over {histories[-1]:.0f} s within the region of {model}")
    chunks = np.array_split(rows[:: len(rows) // EXAMPLES + 1], min(len(rows), 16))
    sums = np.zeros((len(histories), 3, len(future_s)))
    for done, chunk in enumerate(chunks):
        progress(done / len(chunks))
        frames, speed = scene.frames(chunk)
        inputs, labels = (
            {name: torch.from_numpy(values) for name, values in arrays.items()}
            for arrays in (
                RecurrentInputs(scene)(chunk, frames, speed),
                RecurrentLabels(scene)(chunk, frames),
            )
        )
        for total, history_s in zip(sums, histories, strict=True):
            steps = round(history_s / step_s) + 1
            network.set_steps(past_s[-steps:], future_s)
            with torch.no_grad():
                terms = network.step_losses(
                    network(inputs | {"history": inputs["history"][:, -steps:]}), labels
                )
            total += [
                (term * labels["weight"]).sum(0).numpy() for term in (terms["position"], terms["altitude"], 1)
            ]
    ends = np.unique(np.searchsorted(future_s, HORIZONS_S))
    ends = ends[sums[0, 2, ends] > 0]
    position, altitude, count = sums.cumsum(axis=2)[..., ends].transpose(1, 0, 2)
    return pl.DataFrame(
        {
            "history_s": histories.repeat(len(ends)),
            "horizon_s": np.tile(future_s[ends], len(histories)).astype(float),
            "loss": ((position + altitude) / count).ravel(),
            "position_km": (position / count).ravel(),
            "lasting": sums[:, 2, ends].ravel().astype(int),
            "trained_so": np.isclose(histories, round(spec.options["history_s"] / step_s) * step_s).repeat(
                len(ends)
            )
            & np.tile(future_s[ends] <= steps_s(spec)[1][-1], len(histories)),
        }
    )


def write_horizon_report(losses: pl.DataFrame, name: str, path: Path) -> None:
    histories, horizons = (losses[key].unique().sort() for key in ("history_s", "horizon_s"))
    grid = losses["loss"].to_numpy().reshape(len(histories), len(horizons))
    drawing = figure(8, 5)
    axes = drawing.add_subplot(xlabel="prediction horizon, s", ylabel="history, s")
    if min(grid.shape) > 1:
        levels = np.geomspace(grid.min(), grid.max() * 1.001, 16)
        filled = axes.contourf(horizons, histories, grid, levels, cmap="viridis_r", norm="log")
        drawing.colorbar(filled, label="loss, km", format="%.3g", ticks=levels[::3]).minorticks_off()
    trained = losses.filter("trained_so")
    axes.plot(trained["horizon_s"], trained["history_s"], "o-", color="C3", label="as trained")
    axes.legend()
    best = losses.sort("loss").row(0, named=True)
    lead = (
        f"The loss is lowest, {best['loss']:.2f} km, with {best['history_s']:g} s of history and a horizon of "
        f"{best['horizon_s']:g} s. It is the mean over all steps up to the horizon that the flight lasts."
    )
    table = losses.with_columns(pl.col("horizon_s").cast(int), pl.col("loss").round(2))
    wide = table.pivot("horizon_s", index="history_s", values="loss")
    write_report(path, f"History and horizon: {name}", lead, [Section("Loss", "", [drawing], wide)])
