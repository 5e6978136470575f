"""Stored results, from `evaluate` to the API, and the bundled ones."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from serving import client_of
from simulated import on_plane, straight

from foretrack import Forecaster, Monitor
from foretrack.feeds.replay import Replay
from foretrack.learning.modelfile import BUNDLED, ModelFile, bundled_names
from foretrack.learning.results import SUFFIX, find_results
from foretrack.live.history import History
from foretrack.live.watch import Watch
from foretrack.readers import Reading
from foretrack.server.metrics import RESULTS
from foretrack.server.service import MAIN, Service, Source

KINDS = ("forecast", "anomaly", "route")


def metrics(forecaster="general"):
    watch = Watch(Replay(Reading(straight())), Forecaster(forecaster), Monitor(), History())
    answer = client_of(Service({MAIN: Source(MAIN, "test", "replay", watch)})).get("/api/metrics")
    return {model["kind"]: model for model in answer.raise_for_status().json()}


def retrain(path):
    model = ModelFile.load(path, "forecast")
    training = model.manifest["training"] | {
        "seed": model.manifest["training"]["seed"] + len(Path(path).name)
    }
    replace(model, manifest=model.manifest | {"training": training}).save(path)


@pytest.fixture
def measured(run, tmp_path):
    """A user's two models, measured together on a flight that turns by a right angle after 120 s."""
    seconds = np.arange(0, 276, 5)
    after = np.maximum(seconds - 120, 0)
    flight = on_plane("A", seconds, 0.1 * after, 0.1 * np.minimum(seconds, 120) - 12, 5000 + 10 * after)
    flight.write_parquet(tmp_path / "corner.parquet")
    home, other = (shutil.copy(BUNDLED / "general.forecast", tmp_path / name) for name in ("home", "other"))
    retrain(other)
    models = ("--model", home, "--model", other)
    out = tmp_path / f"march{SUFFIX}"
    assert run("evaluate", "forecast", tmp_path / "corner.parquet", *models, "--out", out).code == 0
    return tmp_path


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in KINDS for name in bundled_names(kind)])
def test_a_bundled_model_has_current_results(kind, name):
    found = find_results(ModelFile.load(name, kind))
    assert found.current and not found.refused, f"run recipes/results.sh DATA {kind}"
    for file, document in found.current.items():
        assert RESULTS.validate_python(document | {"file": file}).measured_as == name
        assert (BUNDLED / file).stat().st_size < 200_000


def test_results_reach_the_api_with_their_data(measured):
    (results,) = metrics(measured / "home")["forecast"]["results"]
    assert results["data"] == {"about": "corner.parquet", "first_day": "2024-03-04", "last_day": "2024-03-04"}
    errors = {(row["model"], row["phase"], row["horizon"]): row["error_km"] for row in results["errors"]}
    assert errors["dead-reckoning", "all", 150] == pytest.approx(15 * 2**0.5, rel=0.005)
    assert str(measured) not in (measured / f"march{SUFFIX}").read_text()


def test_results_follow_a_renamed_model(measured):
    renamed = (measured / "home").rename(measured / "away")
    assert [each["measured_as"] for each in metrics(renamed)["forecast"]["results"]] == ["home"]


@pytest.mark.parametrize("retrained", ["home", "other"])
def test_results_are_withheld_once_any_model_in_them_changes(measured, retrained):
    retrain(measured / retrained)
    model = metrics(measured / "home")["forecast"]
    assert model["results"] == []
    assert model["refused"] == {f"march{SUFFIX}": f"measured another build of {retrained}"}


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "[]", "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"errors": [{"model": 1}]}), "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"format_version": 2}), "upgrade"),
        (lambda text: text + " " * (9 << 20), "limit"),
    ],
)
def test_a_bad_file_is_named_and_hides_no_other(measured, spoil, why):
    (measured / f"bad{SUFFIX}").write_text(spoil((measured / f"march{SUFFIX}").read_text()))
    model = metrics(measured / "home")["forecast"]
    assert [each["file"] for each in model["results"]] == [f"march{SUFFIX}"]
    assert why in model["refused"][f"bad{SUFFIX}"]


def test_an_unmeasured_model_gives_a_command_that_works(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = shutil.copy(BUNDLED / "general.forecast", tmp_path / "home.model")
    straight().write_parquet("TRACKS")
    model = metrics(path)["forecast"]
    assert (model["results"], model["training"]["first_day"]) == ([], "2021-12-01")
    assert run(*model["command"].split()[1:]).code == 0
    assert len(metrics(path)["forecast"]["results"]) == 1


def test_a_method_without_a_file_has_no_results():
    model = metrics("dead-reckoning")["forecast"]
    assert (model["name"], model["digest"], model["results"]) == ("dead-reckoning", None, [])


def test_the_thinned_curves_and_matrices_agree_with_the_tables():
    (results,) = metrics()["anomaly"]["results"]
    curves = {(curve["bench"], curve["detector"]): curve for curve in results["curves"]}
    overall = [row for row in results["benches"] if row["variant"] == "all"]
    assert len(overall) > 4
    for row in overall:
        curve = curves[row["bench"], row["detector"]]
        assert np.trapezoid(curve["found"], curve["false_alarms"]) == pytest.approx(row["roc_auc"], abs=0.005)
        shares = {
            each["truth"]: each["flagged"] / (each["flagged"] + each["passed"])
            for each in results["confusion"]
            if all(each[key] == row[key] for key in ("bench", "detector", "threshold_from"))
        }
        assert shares == pytest.approx({"injected": row["found"], "normal": row["false_alarms"]}, abs=1e-4)
