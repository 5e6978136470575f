import zipfile
from dataclasses import replace

import numpy as np
import onnx
import orjson
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal
from simulated import SPHERE, arrivals, straight

from foretrack import Forecaster, InputError, ModelError
from foretrack.forecast.recurrent import haversine_km
from foretrack.learning.modelfile import BUNDLED, GRAPH, ModelFile
from foretrack.learning.splits import DAY_MS, held_out

SMALL = {"width": 48, "depth": 1, "batch": 128}


def errors(evaluation, model):
    return evaluation.errors.filter(phase="all", model=model)


@pytest.fixture(scope="module")
def trained():
    return Forecaster.train(arrivals(count=150), settings=SMALL)


def test_a_site_is_learned(trained):
    evaluation = trained.evaluate(arrivals(count=60, seed=1))
    ours = errors(evaluation, "foretrack")
    assert ours.filter(horizon=300)["of_dead_reckoning"].item() < 0.4
    assert ours["radius_holds"].is_between(0.75, 0.99).all()
    landings = dict(evaluation.landings.select("model", "error_s").rows())
    assert landings["foretrack"] < landings["best constant"]


def test_a_saved_model_forecasts_the_same_and_describes_itself(trained, tmp_path):
    trained.save(tmp_path / "oslo.model")
    flights = arrivals(count=3, seed=2)
    before, after = (
        model.forecast(flights, every="2m").drop("model")
        for model in (trained, Forecaster(tmp_path / "oslo.model"))
    )
    assert_frame_equal(before, after)
    with zipfile.ZipFile(tmp_path / "oslo.model") as archive:
        assert archive.namelist() == ["manifest.json", "graph.onnx"]
        manifest = orjson.loads(archive.read("manifest.json"))
        assert b"site-packages" not in archive.read("graph.onnx")
    assert manifest["format_version"] == 1
    assert manifest["training"]["from"] == "2024-03-04"
    assert manifest["spec"]["site"]["latitude"] == pytest.approx(60.19, abs=0.01)


def test_a_seed_repeats_a_run(trained):
    again = Forecaster.train(arrivals(count=150), settings=SMALL)
    assert again.method.file.manifest["training"] == trained.method.file.manifest["training"]


def test_continued_training_starts_from_the_old_weights(trained, tmp_path):
    trained.save(tmp_path / "old")
    frozen = {"learning_rate": 1e-12}
    continued = Forecaster.train(
        arrivals(count=150), start_from=tmp_path / "old", settings=frozen, budget="4s"
    )
    old, new = (model.method.file.manifest["training"]["held_out_loss"] for model in (trained, continued))
    assert new == pytest.approx(old, rel=1e-4)
    with pytest.raises(InputError, match="within the region"):
        Forecaster.train(pl.concat([straight("A"), straight("B")]), start_from=tmp_path / "old")


def test_little_data_is_no_worse_than_dead_reckoning(caplog):
    model = Forecaster.train(arrivals(count=4), settings=SMALL, budget="4s")
    assert "not surely better than dead reckoning" in caplog.text
    evaluation = model.evaluate(arrivals(count=10, seed=3))
    assert errors(evaluation, "foretrack")["of_dead_reckoning"].to_numpy() == pytest.approx(1, abs=1e-3)


def test_the_papers_lstm_trains_and_runs_behind_the_same_interface():
    model = Forecaster.train(
        arrivals(count=60), architecture="lstm", settings={"batch": 32, "width": 32, "learning_rate": 0.01}
    )
    evaluation = model.evaluate(arrivals(count=10, seed=1))
    assert errors(evaluation, "lstm").filter(horizon=600)["of_dead_reckoning"].item() < 0.6


@pytest.mark.parametrize(("a", "b"), [((10, 20), (10, 20)), ((0, 0), (0, 180)), ((48, 2), (40, -74))])
def test_haversine_loss_is_right_and_has_a_gradient(a, b):
    guess = torch.tensor(a, dtype=torch.float32, requires_grad=True)
    km = haversine_km(guess, torch.tensor(b, dtype=torch.float32))
    km.backward()
    assert km.item() == pytest.approx(SPHERE.inv(a[1], a[0], b[1], b[0])[2] / 1000, rel=1e-3, abs=0.01)
    assert guess.grad.isfinite().all()


def test_whole_days_are_held_out():
    starts = np.arange(0, 16 * DAY_MS, DAY_MS // 4)
    assert set(starts[held_out(starts)] // DAY_MS) == {7, 15}
    assert held_out(starts).sum() == 8
    assert np.flatnonzero(held_out(starts[:10])).tolist() == [8, 9]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"architecture": "oracle"}, "not an architecture"),
        ({"settings": {"widht": 3}}, "not a setting"),
        ({"settings": {"width": -3}}, "width must be"),
        ({"without": ["luck"]}, "not a group"),
    ],
)
def test_bad_recipes_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Forecaster.train(arrivals(count=5), **options)


def test_one_flight_is_too_little():
    with pytest.raises(InputError, match="at least two flights"):
        Forecaster.train(straight())


@pytest.mark.parametrize("seed", range(12))
def test_a_cut_or_corrupted_model_is_refused(tmp_path, seed):
    content = bytearray((BUNDLED / "general.forecast").read_bytes())
    place = np.random.default_rng(seed).integers(100, len(content) - 200)
    content[place] ^= 0xFF
    (tmp_path / "model").write_bytes(content[:place] if seed % 2 else content)
    with pytest.raises(ModelError, match="damaged"):
        Forecaster(tmp_path / "model")


def test_a_model_whose_network_takes_other_inputs_is_refused(tmp_path):
    model = ModelFile.load("general", "forecast")
    graph = onnx.load_from_string(model.members[GRAPH])
    next(item for item in graph.graph.input if item.name == "own").type.tensor_type.shape.dim[0].dim_value = 7
    replace(model, members={GRAPH: graph.SerializeToString()}).save(tmp_path / "model")
    with pytest.raises(ModelError, match=r"model: is damaged .* takes other inputs"):
        Forecaster(tmp_path / "model").forecast(straight())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "upgrade Foretrack"),
        ({"kind": "route"}, "for 'route'"),
        ({"spec": {}}, "damaged"),
    ],
)
def test_a_foreign_model_is_refused(tmp_path, change, message):
    with (
        zipfile.ZipFile(BUNDLED / "general.forecast") as old,
        zipfile.ZipFile(tmp_path / "model", "w") as new,
    ):
        new.writestr("manifest.json", orjson.dumps(orjson.loads(old.read("manifest.json")) | change))
        new.writestr("graph.onnx", old.read("graph.onnx"))
    with pytest.raises(ModelError, match=message):
        Forecaster(tmp_path / "model")
