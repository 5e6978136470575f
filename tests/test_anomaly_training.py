"""Training every architecture on simulated arrivals, and evaluating it."""

import json

import numpy as np
import polars as pl
import pytest
from simulated import arrivals

from foretrack import InputError
from foretrack.anomaly.evidence import Evidence
from foretrack.anomaly.monitor import Monitor
from foretrack.anomaly.sadar import AUTOENCODERS, forest_scorer, summaries
from foretrack.anomaly.windows import cut_windows, site_of

pytest.importorskip("torch")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Models trained briefly, and their tracks."""
    folder = tmp_path_factory.mktemp("anomaly")
    tracks = arrivals(100)
    tracks.write_parquet(folder / "arrivals.parquet")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("foretrack.anomaly.sadar_training.EPOCHS", 10)
        patch.setattr("foretrack.anomaly.sadar_training.FEWEST_STEPS", 12)
        patch.setattr("foretrack.anomaly.training.BATCH", 256)
        for name in ("foretrack", "isolation-forest", *AUTOENCODERS):
            Monitor.train(tracks, architecture=name).save(folder / name)
    members = [folder / name for name in ("lstm", "vae-lstm")]
    for name in ("ensemble-mean", "ensemble-max"):
        Monitor.train(tracks, architecture=name, members=members).save(folder / name)
    return folder


def too_high(feet):
    """One arrival that drifts upwards from its 60th fix."""
    return arrivals(1, seed=5).with_columns(
        pl.col("altitude") + ((pl.int_range(pl.len()) - 60) / 20).clip(0, 1) * feet
    )


@pytest.mark.parametrize(
    "name", ["foretrack", "isolation-forest", *AUTOENCODERS, "ensemble-mean", "ensemble-max"]
)
def test_every_architecture_scores_an_odd_flight_above_a_usual_one(folder, name):
    monitor = Monitor(folder / name)
    assert monitor.rank(too_high(12_000))["score"][0] > monitor.rank(too_high(0))["score"][0]


def test_our_detector_says_how_far_above_the_usual(folder):
    monitor = Monitor(folder / "foretrack")
    assert monitor.detect(too_high(0)).is_empty()
    found = monitor.detect(too_high(2500))
    assert found["kind"].to_list() == ["deviation"]
    assert "above what is usual here" in found["reason"][0]
    first_score = monitor.score(too_high(0)).drop_nulls("score")["timestamp"][0]
    assert (first_score - too_high(0)["timestamp"][0]).total_seconds() <= 30


def test_ensembles_are_the_mean_and_the_most_of_their_members(folder):
    names = ("lstm", "vae-lstm", "ensemble-mean", "ensemble-max")
    detectors = [Monitor(folder / name).detector for name in names]
    values = cut_windows(Evidence(arrivals(5, seed=9)), detectors[0].site).values()
    one, other, mean, most = (detector.score_windows(values)[0] for detector in detectors)
    assert mean == pytest.approx((one + other) / 2)
    assert most == pytest.approx(np.maximum(one, other))


def test_the_stored_forest_scores_as_scikit_learn_does():
    from sklearn.ensemble import IsolationForest

    from foretrack.anomaly.sadar_training import fit_forest

    evidence = Evidence(arrivals(40))
    windows = cut_windows(evidence, site_of(evidence))
    features = summaries(windows.values())
    expected = -IsolationForest(n_estimators=200, random_state=3).fit(features).score_samples(features)
    assert forest_scorer(fit_forest(windows, 3))(windows.values())[0] == pytest.approx(expected)


def test_the_scaler_sees_neither_held_out_flights_nor_emergencies(monkeypatch):
    from foretrack.anomaly.autoencoders import Convolutional
    from foretrack.learning.export import load_weights

    monkeypatch.setattr("foretrack.anomaly.sadar_training.FEWEST_STEPS", 1)
    number = pl.col("flight_id").str.slice(1).cast(int)
    tracks = arrivals(40).with_columns(
        altitude=pl.when((number < 3) | (number >= 32)).then(30_000.0).otherwise(1000.0),
        squawk=pl.when(number < 3).then(pl.lit("7700")),
    )
    file, network = Monitor.train(tracks, architecture="convolutional").detector.file, Convolutional()
    load_weights(network, file.members["convolutional.onnx"])
    assert float(network.mean[2]) == pytest.approx(304.8)
    assert (file.manifest["training"]["flights"], file.manifest["training"]["held_out_flights"]) == (29, 8)


def test_the_plateau_schedule_halves_the_rate_while_nothing_improves(monkeypatch):
    import torch

    from foretrack.learning import loop

    class Stuck(loop.Network):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(1))

        def forward(self, inputs):
            return {}

        def losses(self, outputs, labels):
            return {"flat": self.weight.sum() * 0}

    network, rates = Stuck(), []
    optimiser = torch.optim.SGD(network.parameters())
    monkeypatch.setattr(loop, "_optimisers", lambda *_: [optimiser])
    schedule = loop.Schedule(steps=250, learning_rate=1, checks=11, patience=6, plateau=2)
    loop.fit(
        network,
        lambda _: ({}, {}),
        [({}, {})],
        schedule,
        lambda _: rates.append(optimiser.param_groups[0]["lr"]),
    )
    assert rates == [1, 1, 1, 0.5, 0.5, 0.25, 0.25]


def test_training_continues_from_a_model(folder, run, tmp_path):
    tracks, out = folder / "arrivals.parquet", tmp_path / "more"
    outcome = run("train", "anomaly", tracks, "--from", folder / "foretrack", "--budget", "1s", "--out", out)
    assert outcome.code == 0
    assert Monitor(out).detector.file.manifest["training"]["continues"][0]["flights"] == 80
    assert "above what is usual here" in Monitor(out).detect(too_high(2500))["reason"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"architecture": "gan"}, "not an architecture"),
        ({"architecture": "lstm", "anywhere": True}, "always learns a place"),
        ({"architecture": "lstm", "start_from": "general"}, "cannot continue"),
        ({"architecture": "ensemble-max", "members": ["general"]}, "must be SADAR detectors"),
        ({}, "too little to train on"),
    ],
)
def test_training_refuses_with_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        Monitor.train(arrivals(8), **options)


def test_evaluate_compares_models_as_json_and_html(folder, run, tmp_path):
    arrivals(30, seed=7).write_parquet(tmp_path / "new.parquet")
    command = [
        "evaluate",
        "anomaly",
        tmp_path / "new.parquet",
        "--model",
        folder / "foretrack",
        "--windows",
        20,
    ]
    more = ["--model", folder / "lstm", "--validation", folder / "arrivals.parquet"]
    assert run(*command, *more, "--out", tmp_path / "a.json").code == 0
    document = json.loads((tmp_path / "a.json").read_text())
    table = pl.DataFrame(document["benches"])
    assert table.height == 3 * 2 * (13 + 9)
    freeze = table.filter(detector="foretrack", variant="freeze", threshold_from="same data").row(
        0, named=True
    )
    assert (freeze["roc_auc"], freeze["found"], freeze["latency_s"]) == (1, 1, 30)
    counts = pl.DataFrame(document["confusion"]).filter(bench="sadar")
    assert set(counts.select("truth", pl.col("flagged") + pl.col("passed")).rows()) == {
        ("normal", 20),
        ("injected", 240),
    }
    assert run(*command, "--out", tmp_path / "a.html").code == 0
    assert (tmp_path / "a.html").read_text().count("<img") == 2
