"""The stored evaluation results of the models that are loaded."""

import shlex
from typing import Any

from fastapi import APIRouter
from pydantic import ValidationError

from foretrack.forecast.learned import Learned
from foretrack.learning.modelfile import ModelFile
from foretrack.learning.results import DAMAGED, SUFFIX, digest, find_results
from foretrack.server.metrics_wire import RESULTS, ModelMetrics, Training
from foretrack.server.service import Chosen, Served

router = APIRouter(prefix="/api", tags=["metrics"])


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
