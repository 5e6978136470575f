"""What a sweep needs of each kind of model: its settings, its training and its evaluation."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

from foretrack.airspace.region import Region
from foretrack.anomaly import evaluation as anomaly_evaluation
from foretrack.anomaly import training as anomaly
from foretrack.anomaly.monitor import Monitor, open_detector
from foretrack.experiments.data import Data
from foretrack.forecast import evaluation as forecast_evaluation
from foretrack.forecast import training as forecast
from foretrack.forecast.forecaster import Forecaster
from foretrack.forecast.own import design_of
from foretrack.forecast.protocol import PROTOCOLS
from foretrack.learning.loop import Check
from foretrack.learning.modelfile import ModelFile
from foretrack.readers import Reading
from foretrack.routes import training as route
from foretrack.routes.evaluation import BEFORE, CURRENT
from foretrack.routes.plans import read_recorded
from foretrack.routes.predictor import read_reservations

BENCH_WINDOWS = 1000
Report = Callable[[Check], None]


@dataclass(frozen=True)
class Order:
    """One training. ``words`` are the choices that are text, such as the optimiser."""

    architecture: str
    words: Mapping[str, str]
    settings: Mapping[str, float]
    seed: int = 0
    budget_s: float = 1


@dataclass(frozen=True)
class Trained:
    """``finish`` does the slow steps that only a kept model needs."""

    measures: dict[str, float]
    finish: Callable[[], ModelFile]


class Subject:
    """Holds prepared flights for many trials. The first of ``measures`` is the default objective."""

    data_keys: ClassVar[tuple[str, ...]] = ("tracks", "validation", "flights", "airports")
    words: ClassVar[tuple[str, ...]]
    measures: ClassVar[tuple[str, ...]]

    def __init__(self, data: Data) -> None:
        raise NotImplementedError

    @staticmethod
    def setting_names(architecture: str) -> list[str]:
        raise NotImplementedError

    @staticmethod
    def recipe(order: Order) -> object:
        """Refuses an order that cannot be carried out."""
        raise NotImplementedError

    def train(self, order: Order, report: Report) -> Trained:
        raise NotImplementedError


class Forecasting(Subject):
    words = ("optimiser", "without")
    measures = (
        "error_km_300",
        *(
            f"{name}_{horizon}"
            for name in ("error_km", "altitude_ft")
            for horizon in sorted({each for rules in PROTOCOLS.values() for each in rules.horizons_s})
        ),
    )

    def __init__(self, data: Data) -> None:
        tracks, validation = data.read("tracks"), data.read("validation")
        assert tracks
        self._material = forecast.Material(tracks.tracks, validation.tracks if validation else None)
        fixes = self._material.fixes
        self._scored = (
            validation.tracks if validation else fixes.tracks.filter(self._material.held[fixes.flight])
        )

    @staticmethod
    def setting_names(architecture: str) -> list[str]:
        return forecast.setting_names(design_of(architecture))

    @staticmethod
    def recipe(order: Order) -> forecast.Recipe:
        without = [group for group in order.words.get("without", "").split() if group != "nothing"]
        optimiser = order.words.get("optimiser")
        return forecast.Recipe(
            order.architecture, order.budget_s, order.seed, without, order.settings, optimiser=optimiser
        )

    def train(self, order: Order, report: Report) -> Trained:
        fitted = forecast.fit_network(self._material, self.recipe(order), None, report, time.monotonic())
        model = fitted.draft()
        errors = forecast_evaluation.evaluate([Forecaster(model)], self._scored).errors
        rows = errors.filter(phase="all", model=model.name).to_dicts()
        names = ("error_km", "altitude_ft")
        return Trained(
            {f"{name}_{row['horizon']}": row[name] for name in names for row in rows}, fitted.finished
        )


class Detecting(Subject):
    words = ("optimiser", "forecaster")
    measures = (
        "roc_auc",
        "found",
        "flyable_roc_auc",
        "flyable_found",
        "go_around_roc_auc",
        "go_around_pr_auc",
    )

    def __init__(self, data: Data) -> None:
        tracks, validation = data.read("tracks"), data.read("validation")
        assert tracks
        self._material = anomaly.Material(tracks.tracks, validation.tracks if validation else None)
        self._scored = validation or Reading(
            self._material.checking.tracks, repeats_positions=tracks.repeats_positions
        )

    @staticmethod
    def setting_names(architecture: str) -> list[str]:
        anomaly.Recipe(architecture)
        return anomaly.setting_names(architecture)

    @staticmethod
    def recipe(order: Order) -> anomaly.Recipe:
        return anomaly.Recipe(
            order.architecture,
            order.budget_s,
            order.seed,
            forecaster=order.words.get("forecaster") if order.architecture == "foretrack" else None,
            settings=order.settings,
            optimiser=order.words.get("optimiser"),
        )

    def train(self, order: Order, report: Report) -> Trained:
        file, held = anomaly.fit_detector(self._material, self.recipe(order), report, time.monotonic())
        finish = cache(lambda: anomaly.calibrated(file, held))
        # SADAR's detectors are scored on their raw errors, and Foretrack's on its calibrated scale.
        monitor = Monitor(open_detector(finish() if order.architecture == "foretrack" else file))
        evaluation = anomaly_evaluation.evaluate([monitor], self._scored, windows=BENCH_WINDOWS)
        measures: dict[str, float] = {}
        for row in evaluation.benches.filter(variant=anomaly_evaluation.ALL, detector=file.name).to_dicts():
            bench = "flyable_" if row["bench"] == "flyable" else ""
            measures |= {bench + name: row[name] for name in ("roc_auc", "found")}
        for row in evaluation.go_arounds.to_dicts():
            if row["by"] == "window":
                measures |= {f"go_around_{name}": row[name] for name in ("roc_auc", "pr_auc")}
        return Trained(measures, finish)


class Routing(Subject):
    data_keys = ("tracks", "flights", "plans", "fixes", "reservations", "areas", "region")
    words = ()
    measures = ("mean_nm", "before_filing_nm")

    def __init__(self, data: Data) -> None:
        files, areas = data.files, data.files.get("areas")
        self._region = Region.parse(data.region) if data.region else None
        self._reserved = read_reservations(
            files.get("reservations"), areas[0] if areas else None, data.reading
        )
        self._recorded = read_recorded(
            files["tracks"], files.get("plans"), files.get("flights"), files.get("fixes"), data.reading
        )

    @staticmethod
    def setting_names(architecture: str) -> list[str]:
        route.Recipe(architecture)
        return list(route.SETTINGS)

    @staticmethod
    def recipe(order: Order) -> route.Recipe:
        return route.Recipe(
            order.architecture, budget_s=order.budget_s, seed=order.seed, settings=order.settings
        )

    def train(self, order: Order, report: Report) -> Trained:
        recorded, recipe = self._recorded, replace(self.recipe(order), region=self._region, report=report)
        file = route.train(recorded.history, recorded.filed, self._reserved, recipe)
        table = route.judge(file, None, recorded, self._reserved)[0]
        # In each setting the new model's row comes last.
        means = {row["setting"]: row["mean_nm"] for row in table.to_dicts()}
        measures = {"mean_nm": means.get(CURRENT, means.get(BEFORE)), "before_filing_nm": means.get(BEFORE)}
        judged = replace(file, manifest=file.manifest | {"calibration": table.to_dicts()})
        return Trained({name: value for name, value in measures.items() if value is not None}, lambda: judged)


SUBJECTS: dict[str, type[Subject]] = {"forecast": Forecasting, "anomaly": Detecting, "route": Routing}
