"""One contract for every forecaster and detector that can be trained, and what is particular to the paper's."""

import re
import shlex
import sys
import time
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal
from simulated import SPHERE, START, arrivals
from test_forecast_causality import with_other_futures

from foretrack import Forecaster, InputError, Monitor
from foretrack.anomaly import sadar_training
from foretrack.anomaly import training as anomaly
from foretrack.anomaly.monitor import open_detector
from foretrack.forecast import recurrent
from foretrack.forecast.architectures import ARCHITECTURES
from foretrack.forecast.countries import countries
from foretrack.forecast.training import Material, Recipe, fit_network
from foretrack.learning.export import load_weights
from foretrack.learning.loop import Eager, Schedule, _optimisers, tensors
from foretrack.learning.modelfile import GRAPH
from foretrack.learning.runtime import Graph

NOW = START + timedelta(seconds=1500)
TINY = {"width": 8, "depth": 1, "batch": 32, "steps": 30, "checks": 1}
PAPER = {
    "step_s": 60,
    "history_s": 120,
    "horizon_s": 300,
    "season": 1,
    "airline": 1,
    "mlp_depth": 1,
    "dropout": 0.1,
}


@pytest.fixture(scope="module")
def material():
    return Material(arrivals(40), None)


def fitted(material, architecture, without=(), **settings):
    settings = TINY | (PAPER if ARCHITECTURES[architecture].follows_paper else {}) | settings
    return fit_network(material, Recipe(architecture, 1e9, 0, without, settings), None, lambda _: None, 0)


def examples(trained, rows=np.arange(20, 1500, 37)):  # noqa: B008
    design, frames = ARCHITECTURES[trained.scene.spec.architecture], trained.scene.frames(rows)
    return design.inputs(trained.scene)(rows, *frames), design.labels(trained.scene)(rows, frames[0])


def futures():
    tracks = arrivals(8, seed=3)
    return tracks, *with_other_futures(tracks, NOW, np.random.default_rng(0))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_every_forecaster_keeps_the_contract(material, architecture, tmp_path):
    trained = fitted(material, architecture)
    untrained = fitted(material, architecture, learning_rate=0, steps=1)
    assert (
        trained.file.manifest["training"]["held_out_loss"]
        < untrained.file.manifest["training"]["held_out_loss"]
    )

    # Full trust, so that the network's output is used however little it has learned.
    replace(trained, guarded=False).finished().save(tmp_path / "model")
    loaded = Forecaster(tmp_path / "model")
    inputs = examples(trained)[0]
    expected, exported = Eager(trained.network, inputs)(inputs), Graph(loaded.method.file)(inputs)
    for name, values in expected.items():
        assert exported[name] == pytest.approx(values, rel=1e-4, abs=5e-3)
    load_weights(untrained.network, loaded.method.file.members[GRAPH])
    assert np.array_equal(Eager(untrained.network, inputs)(inputs)["path"], expected["path"])

    whole, *others = (loaded.forecast(tracks, at=NOW) for tracks in futures())
    assert "model" in whole["model"]
    for other in others:
        assert_frame_equal(other, whole, check_exact=True)


@pytest.fixture(scope="module")
def detector_material():
    return anomaly.Material(arrivals(40), None)


@pytest.mark.parametrize("architecture", [name for name in anomaly.ARCHITECTURES if "ensemble" not in name])
def test_every_detector_keeps_the_contract(detector_material, architecture, tmp_path, monkeypatch):
    exported = []
    for module in (anomaly, sadar_training):
        monkeypatch.setattr(
            module,
            "to_onnx",
            lambda *given, export=module.to_onnx: (
                exported.append((*given, export(*given))) or exported[-1][-1]
            ),
        )
    small = TINY | {"latent": 4, "trees": 5, "steps": 5}
    settings = {name: small[name] for name in small.keys() & anomaly.setting_names(architecture)}
    recipe = anomaly.Recipe(architecture, 1e9, settings=settings)
    file = anomaly.calibrated(*anomaly.fit_detector(detector_material, recipe, lambda _: None, 0))
    file.save(tmp_path / "model")

    assert len(exported) == (architecture != "isolation-forest")
    for network, inputs, graph in exported:
        outputs = Graph(replace(file, members={GRAPH: graph}))(inputs)
        for name, values in Eager(network, inputs)(inputs).items():
            assert outputs[name] == pytest.approx(values, rel=1e-3, abs=1e-3)

    def scores(monitor, tracks):
        return monitor.score(tracks).filter(pl.col("timestamp") <= NOW)

    whole = scores(Monitor(open_detector(file)), futures()[0])
    assert whole["score"].n_unique() > 5
    for tracks in futures():
        assert_frame_equal(scores(Monitor(tmp_path / "model"), tracks), whole, abs_tol=1e-4)


def test_the_guide_to_a_model_of_ones_own_runs(run, tmp_path, monkeypatch):
    guide = (Path(__file__).parents[1] / "docs/own-model.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", guide, re.S))
    monkeypatch.chdir(tmp_path)
    Path("flat.py").write_text(blocks["python"])
    Path("flat.yaml").write_text(blocks["yaml"] + "keep: none\nmlflow: false\n")
    arrivals(30).write_parquet("tracks.parquet")
    arrivals(5, seed=1).write_parquet("other-days.parquet")
    train, evaluate = (shlex.split(line)[1:] for line in blocks["sh"].replace("=300", "=60").splitlines())
    assert run(*train).code == 0

    monkeypatch.setenv("STEPS", "3")
    monkeypatch.setenv("SEEDS", "0")
    swept = run("sweep", "flat.yaml", "--workers", "1")
    assert (swept.out.count("flat.py:Flat"), swept.out.count("lstm")) == (2, 2)

    Path("flat.py").write_text(blocks["python"].replace("GELU", "ReLU"))
    assert "different files" in run("sweep", "flat.yaml").err

    Path("flat.py").unlink()
    del sys.modules["foretrack_own_flat"]
    outcome = run(*evaluate)
    assert outcome.code == 0
    assert "flat.model" in outcome.out
    assert "foretrack_own_flat" not in sys.modules
    assert (
        "FILE.py:Class"
        in run("train", "forecast", "tracks.parquet", "--from", "flat.model", "--out", "more").err
    )


@pytest.mark.parametrize(
    ("name", "cell"), [("rnn", torch.nn.RNN), ("lstm", torch.nn.LSTM), ("gru", torch.nn.GRU)]
)
def test_each_size_reaches_the_network(material, name, cell):
    network = fitted(material, name, width=12, depth=3, mlp_width=5, mlp_depth=2, steps=1).network
    assert type(network.recurrent) is cell
    assert (network.recurrent.hidden_size, network.recurrent.num_layers, network.recurrent.dropout) == (
        12,
        3,
        0.1,
    )
    assert [tuple(weight.shape) for weight in network.spatial.parameters()][::2] == [(5, 3), (5, 5), (5, 5)]
    assert [tuple(weight.shape) for weight in network.encoder.parameters()][::2] == [(128, 253), (4, 128)]


def test_position_is_given_only_while_conditioning_and_the_rest_at_every_step(material):
    trained, seen = fitted(material, "lstm", steps=1), []
    trained.network.recurrent.register_forward_hook(lambda _, given, __: seen.append(given[0]))
    inputs = examples(trained)[0]
    trained.network(tensors(inputs))
    spatial, temporal, context = seen[0].split(16, dim=2)
    assert spatial.shape[1] == 3 + 5
    assert spatial[:, :3].any(dim=2).all()
    assert not spatial[:, 3:].any()
    assert (temporal.diff(dim=1) != 0).any(dim=2).all()
    assert context.any()
    assert not context.diff(dim=1).any()
    scaled = (torch.from_numpy(inputs["history"]) - trained.network.low) / trained.network.span
    assert -0.02 < scaled.min() < 0.1 and 0.9 < scaled.max() < 1.02


def test_the_loss_is_distance_plus_alpha_times_squared_altitude_error(material):
    network = fitted(material, "lstm", steps=1, alpha=1e-3).network
    guess = torch.tensor([[[60.0, 10, 1000], [61, 10, 2000], [0, 0, 0]]])
    truth = torch.tensor([[[60.0, 11, 1100], [61, 10, 2300], [50, 50, 9000]]])
    losses = network.losses(
        {"coordinates": guess}, {"coordinates": truth, "weight": torch.tensor([[1.0, 1, 0]])}
    )
    assert losses["position"].item() == pytest.approx(SPHERE.inv(10, 60, 11, 60)[2] / 2000, rel=1e-3)
    assert losses["altitude"].item() == pytest.approx(1e-3 * (100**2 + 300**2) / 2)


def test_a_latitude_past_the_pole_is_the_point_beyond_it():
    guess = torch.tensor([[100.0, 0], [-135, 20], [450, 0], [95, 180]], requires_grad=True)
    km = recurrent.haversine_km(guess, torch.tensor([[70.0, 180], [-45, 20], [89, 0], [85, 0]]))
    km.sum().backward()
    assert km.tolist() == pytest.approx([1111.95, 10007.6, 111.2, 0], rel=1e-2, abs=2)
    assert guess.grad.isfinite().all()


def test_the_autoencoder_tells_the_commonest_aircraft_apart_and_lumps_the_rest():
    number = pl.col("flight_id").str.slice(1).cast(int)
    tracks = arrivals(90).with_columns(
        typecode=pl.lit("T") + (number % 3).cast(pl.String),
        registration=pl.lit("LN-") + number.cast(pl.String),
    )
    trained = fitted(Material(tracks, None), "lstm", steps=1)
    network, vocabulary = trained.network, trained.scene.spec.vocabulary
    assert (len(vocabulary["typecode"]), vocabulary["country"]) == (3, ["Norway"])
    hot = network.one_hot(torch.tensor([[1, 1, 0], [1, 1, 51], [1, 1, 50], [2, 1, 0], [3, 1, 0]]))
    assert hot.sum(1).tolist() == [3] * 5
    assert hot[0].equal(hot[1]) and not hot[0].equal(hot[2])
    assert torch.pdist(network.encoder(hot[[0, 3, 4]])).min() > 1


def test_the_address_names_the_country_before_the_registration_does():
    addresses = pl.Series(["4ca123", "A12345", None, "~12345", None, None, None])
    registrations = pl.Series(["LN-ABC", None, "LN-ABC", "SE-ROA", "B-18001", "B-6543", "?"])
    assert countries(addresses, registrations).to_list() == [
        *("Ireland", "United States", "Norway", "Sweden", "Taiwan", "China"),
        None,
    ]


def test_season_and_airline_are_inputs_only_when_asked_for(material):
    assert (
        not {"season", "airline"} & examples(fitted(material, "gru", steps=1, season=0, airline=0))[0].keys()
    )
    trained = fitted(material, "gru", steps=1)
    inputs = examples(trained)[0]
    # Noon on 4 March is half of a day, and 17% of a year.
    angles = np.arctan2(inputs["season"][0, :3], inputs["season"][0, 3:]) / (2 * np.pi) % 1
    assert angles[[0, 2]] == pytest.approx([0.5, 0.173], abs=0.005)
    network = Eager(trained.network, inputs)
    for name in ("season", "airline"):
        assert not np.array_equal(network(inputs | {name: 0 * inputs[name]})["path"], network(inputs)["path"])
    bare = examples(fitted(material, "gru", ["details"], steps=1))[0]
    assert not any(bare[name].any() for name in ("airline", "airports_known", "aircraft"))
    with pytest.raises(InputError, match="cannot do without place"):
        fitted(material, "gru", ["place"])


@pytest.mark.parametrize(
    ("name", "kinds"), [(None, ["AdamW", "Muon"]), ("adam", ["AdamW"]), ("rmsprop", ["RMSprop"])]
)
def test_the_optimiser_can_be_chosen(material, name, kinds):
    trained = fit_network(
        material, Recipe(settings=TINY | {"steps": 8}, optimiser=name), None, lambda _: None, time.monotonic()
    )
    assert [type(one).__name__ for one in _optimisers(trained.network, Schedule(1, optimiser=name))] == kinds
    assert trained.network.path.weight.any()


def test_an_lstm_stored_before_the_family_grew_can_be_continued(material):
    start = Forecaster(Path(__file__).parent / "stored/lstm-1.forecast").method
    recipe = Recipe(budget_s=1e9, settings={"steps": 1, "learning_rate": 0})
    trained = fit_network(material, recipe, start, lambda _: None, 0)
    inputs = examples(trained)[0]
    assert Eager(trained.network, inputs)(inputs)["path"] == pytest.approx(
        Graph(start.file)(inputs)["path"], abs=0.01
    )
