"""The stored evaluation results of the models that are loaded. Shares run from 0 to 1, unless they say percent."""

import shlex
from datetime import date
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from foretrack.forecast.learned import Learned
from foretrack.learning.modelfile import ModelFile
from foretrack.learning.results import DAMAGED, SUFFIX, digest, find_results
from foretrack.server.service import Chosen, Served

router = APIRouter(prefix="/api", tags=["metrics"])


class MeasuredOn(BaseModel):
    about: str
    first_day: date
    last_day: date


class Stored(BaseModel):
    file: str
    measured_as: str = Field(description="The loaded model's name in these results.")
    data: MeasuredOn
    summary: str


class HorizonError(BaseModel):
    model: str
    phase: str
    horizon: int
    forecasts: int
    error_km: float
    low_km: float | None
    high_km: float | None
    altitude_ft: float | None
    radius_holds: float | None
    band_holds: float | None


class LandingError(BaseModel):
    model: str
    landings: int
    foreseen: float
    error_s: float
    low_s: float | None
    high_s: float | None


class ForecastResults(Stored):
    kind: Literal["forecast"]
    errors: list[HorizonError]
    landings: list[LandingError]


class OnBench(BaseModel):
    bench: str
    detector: str


class VariantFigures(OnBench):
    threshold_from: str
    variant: str = Field(description="A simulated anomaly, or `all`.")
    roc_auc: float
    pr_auc: float
    found: float
    false_alarms: float
    latency_s: float | None = Field(description="The median. Null if under half were found.")


class ConfusionRow(OnBench):
    threshold_from: str
    truth: Literal["injected", "normal"]
    flagged: int
    passed: int


class CurvePoints(OnBench):
    false_alarms: list[float]
    found: list[float]
    precision: list[float]


class GoAroundFigures(BaseModel):
    """The labels are rule-made."""

    detector: str
    by: str
    go_arounds: int
    others: int
    roc_auc: float
    pr_auc: float


class AnomalyResults(Stored):
    kind: Literal["anomaly"]
    benches: list[VariantFigures]
    confusion: list[ConfusionRow]
    curves: list[CurvePoints]
    go_arounds: list[GoAroundFigures]


class RouteAccuracy(BaseModel):
    """`within_*` and `lower_by` are in percent."""

    setting: str
    centre: str
    method: str
    flights: int
    within_6_nm: float
    within_15_nm: float
    within_30_nm: float
    mean_nm: float
    lower_by: float | None


class RouteResults(Stored):
    kind: Literal["route"]
    routes: list[RouteAccuracy]


AnyResults = Annotated[ForecastResults | AnomalyResults | RouteResults, Field(discriminator="kind")]
RESULTS: TypeAdapter[AnyResults] = TypeAdapter(AnyResults)


class Training(BaseModel):
    """What the model's manifest knows."""

    architecture: str | None = None
    first_day: str | None = None
    last_day: str | None = None
    flights: int | None = None
    held_out_flights: int | None = None
    credit: str | None = None


class ModelMetrics(BaseModel):
    kind: Literal["forecast", "anomaly", "route"]
    name: str
    digest: str | None = Field(description="Null for a method without a model file.")
    training: Training
    results: list[AnyResults] = Field(description="Only those that measured this very model.")
    refused: dict[str, str] = Field(description="Why each other file of results is not shown.")
    command: str = Field(description="Measures the model, and stores the results where they are looked for.")


@router.get("/metrics")
def metrics(service: Served, source: Chosen) -> list[ModelMetrics]:
    """Results are read afresh from beside each model file, so new ones need no restart."""
    method = source.watch.forecaster.method
    if isinstance(method, Learned):
        forecast = _measured(method.file)
    else:
        command = f"foretrack evaluate forecast TRACKS --model {method.name}"
        forecast = ModelMetrics(
            kind="forecast",
            name=method.name,
            digest=None,
            training=Training(),
            results=[],
            refused={},
            command=command,
        )
    routes = [_measured(service.flow.predictor.setting.model.file)] if service.flow else []
    return [_measured(source.watch.monitor.detector.file), forecast, *routes]


def _measured(model: ModelFile) -> ModelMetrics:
    found, results = find_results(model), []
    for file, document in found.current.items():
        try:
            results.append(RESULTS.validate_python(document | {"file": file}))
        except ValidationError:
            found.refused[file] = DAMAGED
    # Without its folder, which is no client's business.
    name, out = shlex.quote(model.name), shlex.quote(f"{model.name}{SUFFIX}")
    return ModelMetrics.model_validate(
        {
            "kind": model.kind,
            "name": model.name,
            "digest": digest(model),
            "training": _training(model.manifest),
            "results": results,
            "refused": found.refused,
            "command": f"foretrack evaluate {model.kind} TRACKS --model {name} --out {out}",
        }
    )


def _training(manifest: dict[str, Any]) -> Training:
    """Each kind of model keeps these facts in its own place."""
    facts = manifest | manifest.get("spec", {}) | manifest.get("training", {})
    first, last = facts.get("training_dates") or (facts.get("from"), facts.get("to"))
    return Training.model_validate(facts | {"first_day": first, "last_day": last})
