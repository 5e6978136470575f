"""Trains a site's forecaster without each group of inputs in turn, and prints its errors on held-out days.

Usage: python recipes/ablation.py DATA terminal|enroute SEEDS [NAME=NUMBER]...
"""

import json
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from foretrack import geo, read
from foretrack.cli.forecast import parse_settings
from foretrack.forecast.labels import flown
from foretrack.forecast.learned import Learned
from foretrack.forecast.paths import AHEAD, ALTITUDE, LONGEST_HORIZON_S, RIGHT
from foretrack.forecast.protocol import PROTOCOLS, landing_issues, minute_issues, sound_flights
from foretrack.forecast.scene import Scene
from foretrack.forecast.spec import INPUT_GROUPS
from foretrack.forecast.training import Material, Recipe, fit_network

FORECASTS = 20_000


class Bench:
    """A sample of the protocol's forecasts on each kind of held-out day, with all other traffic in sight."""

    def __init__(self, material: Material, protocol: str) -> None:
        self.fixes, self.rules = material.fixes, PROTOCOLS[protocol]
        flights = self.fixes.tracks[self.fixes.first]
        validation = flights["flight_id"].str.ends_with("(validation)").to_numpy()
        winter = flights["timestamp"].dt.month().is_in([12, 1, 2]).to_numpy()
        sound = sound_flights(self.fixes, flights["flight_id"].clear(), self.rules) & material.held
        days = {"validation": validation, "summer": ~validation & ~winter, "winter": ~validation & winter}
        self.issues = {}
        for name, chosen in days.items():
            rows, ms = minute_issues(self.fixes, sound & chosen, self.rules)
            some = np.sort(np.random.default_rng(0).permutation(len(rows))[:FORECASTS])
            if len(some):
                self.issues[name] = rows[some], ms[some], *landing_issues(self.fixes, sound & chosen)

    def errors(self, model: Learned, scene: Scene) -> list[dict]:
        paths_at, horizons, found = model.prepare(scene), np.array(self.rules.horizons_s), []
        for name, (rows, ms, gates, left_s) in self.issues.items():
            paths, age_ms = paths_at(rows), ms - self.fixes.ms[rows]
            points = paths.at(age_ms / 1000, horizons)
            guess = geo.normalised(paths.frames.place(points[..., AHEAD], points[..., RIGHT]))
            position, altitude, lasted = flown(self.fixes, rows, age_ms[:, None] + 1000 * horizons)
            misses = {"km": geo.distance_km(guess, position), "ft": np.abs(altitude - points[..., ALTITUDE])}
            figures = {
                f"{unit} {horizon}": np.nanmean(miss[lasted[:, step], step])
                for unit, miss in misses.items()
                for step, horizon in enumerate(horizons)
            }
            if len(gates):
                landing_s = np.minimum(paths_at(gates).landing_s, LONGEST_HORIZON_S)
                figures["landing s"] = np.abs(landing_s - left_s).mean()
            found.append({"days": name} | figures)
        return found


def material_of(data: Path, protocol: str) -> Material:
    return Material(
        *(read(data / split / protocol, data / split / "flights") for split in ("train", "validation"))
    )


def show(protocol: str, runs: pl.DataFrame) -> None:
    figures = pl.exclude("days", "without")
    groups = runs.group_by("days", "without", maintain_order=True)
    spread = groups.agg((figures.max() - figures.min()) / figures.mean() * 100)
    tables = {
        "mean error": groups.mean(),
        "range across seeds in %, averaged over the rows": spread.drop("without").group_by("days").mean(),
    }
    with pl.Config(
        tbl_formatting="MARKDOWN", tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3
    ):
        for title, table in tables.items():
            print(f"{protocol}: {title}", table.sort("days", maintain_order=True), sep="\n")


def main(data: str, protocol: str, seeds: str, *settings: str) -> None:
    material = material_of(Path(data), protocol)
    bench, runs = Bench(material, protocol), []
    for seed, group in product(range(int(seeds)), ["nothing", *INPUT_GROUPS]):
        without = [group] if group in INPUT_GROUPS else []
        recipe = Recipe(budget_s=86_400, seed=seed, without=without, settings=parse_settings(list(settings)))
        fitted = fit_network(material, recipe, None, lambda _: None, time.monotonic())
        for row in bench.errors(fitted.draft(), fitted.scene):
            runs.append({"without": group} | row)
            print(json.dumps({"tracks": protocol, "seed": seed} | runs[-1], default=float), file=sys.stderr)
    show(protocol, pl.DataFrame(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
