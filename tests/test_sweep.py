"""Sweeps and their reports, on simulated arrivals with networks that barely train."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import orjson
import polars as pl
import psutil
import pytest
from filelock import FileLock
from polars.testing import assert_frame_equal
from simulated import arrivals, km_between, straight
from test_routes_training import simulated

from foretrack import Forecaster, InputError, Monitor
from foretrack.experiments import subjects
from foretrack.experiments.config import Span, read_config, shipped_names
from foretrack.experiments.data import flown_between
from foretrack.experiments.horizons import horizon_losses
from foretrack.experiments.records import Records, Trial
from foretrack.experiments.search import Search, limits
from foretrack.experiments.sweep import sweep
from foretrack.experiments.sweep_report import pair_best
from foretrack.routes.model import RouteModel

BASE = """\
model: forecast
tracks: ${FLOWN}
settings: {architecture: gru, depth: 1, step_s: 60, history_s: 120, horizon_s: 180, batch: 16, steps: 50, checks: 2}
objective: loss
"""
QUIET = "keep: none\nmlflow: false\n"
SEARCH = """\
search:
  width: [4, 8]
  learning_rate: {from: 1e-4, to: 0.1, log: true}
method: optuna
trials: 11
at_once: 2
prune: true
"""


@pytest.fixture(scope="module", autouse=True)
def flown(tmp_path_factory):
    path = tmp_path_factory.mktemp("flights") / "arrivals.parquet"
    arrivals(30).write_parquet(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLOWN", str(path))
        yield path


def config(folder, text):
    (folder / "scan.yaml").write_text(text)
    return folder / "scan.yaml"


def figures(records):
    return records.table().drop("seconds")


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("searched")
    return sweep(config(folder, BASE + QUIET + SEARCH), folder / "out", workers=1)


def test_pruning_stops_trials_that_lag(searched):
    pruned = [trial for trial in searched.trials.values() if trial.pruned]
    assert 0 < len(pruned) < 8
    assert all(len(trial.curve) == 1 and "error_km_60" not in trial.measures for trial in pruned)
    assert searched.ranking("loss").height == 11 - len(pruned)


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_sweep_resumes_without_repeating_a_trial_and_repeats_its_figures(searched, tmp_path, run):
    arguments = ["sweep", config(tmp_path, BASE + QUIET + SEARCH), "--out", tmp_path / "out", "--workers"]
    with subprocess.Popen(
        [sys.executable, "-m", "foretrack", *arguments, "2"], stderr=subprocess.PIPE
    ) as process:
        next(line for line in process.stderr if line.startswith(b"3/11"))
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGKILL)
        # Their end closes the pipe, whether or not anything reaps them.
        process.communicate(timeout=120)
    assert len(workers) >= 2
    before = {path: path.stat().st_ino for path in tmp_path.glob("out/trials/*.json")}
    assert 3 <= len(before) < 10

    outcome = run(*arguments, "1")
    assert f"Resuming after {len(before)} finished trials" in outcome.err
    assert outcome.err.count("  trial ") == 11 - len(before)
    assert outcome.err.count("Training on 24 flights") == 1
    assert {path: path.stat().st_ino for path in before} == before
    assert_frame_equal(figures(Records(tmp_path / "out")), figures(searched), check_exact=True)
    assert "  trial " not in run(*arguments, "2").err


def test_dask_gives_the_same_figures(searched, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as cluster:
        path = config(tmp_path, BASE + QUIET + SEARCH.replace("11", "3"))
        records = sweep(path, tmp_path / "out", scheduler=cluster.scheduler_address)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 3
    assert_frame_equal(figures(records), figures(searched).head(3), check_exact=True)


def test_optuna_learns_from_finished_trials(tmp_path):
    plan = read_config(config(tmp_path, BASE + SEARCH.replace("11", "40").replace("prune: true", "")))
    finished = {}
    search = Search(plan, finished)
    for point, seed, choices, _ in iter(search.next, None):
        miss = abs(np.log10(choices["learning_rate"]) + 2)
        finished[point, seed] = Trial(point, seed, choices, False, {"loss": miss}, [], 0)
    misses = [trial.measures["loss"] for trial in finished.values()]
    # Random choices would miss by 0.75 in the median.
    assert len(misses) == 40
    assert np.median(misses[20:]) < 0.35


def test_only_losses_on_one_scale_set_the_limits():
    def trial(alpha, loss):
        return Trial(0, 0, {"alpha": alpha}, False, {}, [{"held_out_loss": loss}], 0)

    earlier = [trial(0, 1), trial(0, 2), trial(0, 9), trial(1, 500), trial(1, 700)]
    assert (limits({"alpha": 0}, earlier), limits({"alpha": 1}, earlier)) == ([2], [np.inf])


def test_seeds_can_be_added_but_other_changes_are_refused(tmp_path, monkeypatch):
    text, out = BASE.replace("50", "2") + QUIET + "search: {width: [4, 8]}\n", tmp_path / "out"
    prepared, material = [], subjects.forecast.Material
    monkeypatch.setattr(subjects.forecast, "Material", lambda *given: prepared.append(1) or material(*given))
    sweep(config(tmp_path, text), out, workers=1)
    assert len(prepared) == 1
    records = sweep(config(tmp_path, text + "seeds: [0, 5]"), out, workers=1)
    losses = [records.trials[0, seed].measures["loss"] for seed in (0, 5)]
    first = records.ranking("loss").filter(point=0).row(0, named=True)
    assert (first["loss"], first["deviation"]) == pytest.approx((np.mean(losses), np.std(losses, ddof=1)))
    assert first["deviation"] > 0

    with pytest.raises(InputError, match="different search"):
        sweep(config(tmp_path, text.replace("8]", "9]")), out)
    with FileLock(out / ".lock"), pytest.raises(InputError, match="another sweep is running"):
        sweep(config(tmp_path, text), out)
    with pytest.raises(InputError, match="holds other files"):
        sweep(config(tmp_path, text), tmp_path)
    arrivals(30, seed=1).write_parquet(tmp_path / "other.parquet")
    monkeypatch.setenv("FLOWN", str(tmp_path / "other.parquet"))
    with pytest.raises(InputError, match="different data"):
        sweep(config(tmp_path, text), out)
    (out / "trials/0000-seed0.json").write_text("{")
    with pytest.raises(InputError, match=r"0000-seed0\.json: is damaged"):
        Records(out)


# Refuses and notes every look-up and connection, so none is made whatever the code tries.
WATCHED = """
import socket, sys
tried = []
def watch(event, details):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        tried.append(event)
        raise OSError("refused")
sys.addaudithook(watch)
from foretrack.experiments.sweep import sweep
sweep("scan.yaml", "out", workers=1)
from mlflow.telemetry import get_telemetry_client
print(len(tried), get_telemetry_client())
try:
    socket.socket().connect(("127.0.0.1", int(sys.argv[1])))
except OSError:
    print(len(tried))
"""


@pytest.fixture(scope="module")
def tracked(tmp_path_factory):
    """MLflow turns its telemetry off under CI and pytest, so this runs without their variables."""
    folder = tmp_path_factory.mktemp("tracked")
    config(folder, BASE.replace("gru", "rnn") + "search: {learning_rate: [0.02, 0]}\n")
    with socket.create_server(("127.0.0.1", 0)) as own:
        port = str(own.getsockname()[1])
        plain = {name: os.environ[name] for name in ("PATH", "FLOWN")} | {"HOME": str(folder)}
        plain["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{port}"
        done = subprocess.run(
            [sys.executable, "-c", WATCHED, port], cwd=folder, env=plain, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stderr
    return folder, done.stdout


def test_nothing_leaves_the_machine(tracked):
    # The last line shows that the watch would have seen a connection.
    assert tracked[1] == "0 None\n1\n"


def test_mlflow_has_parameters_curves_and_the_model_of_each_trial_once(tracked):
    folder = tracked[0]
    records = sweep(folder / "scan.yaml", folder / "out")
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{folder / 'out/mlflow.db'}")
    experiment = client.get_experiment_by_name("scan").experiment_id
    runs = sorted(client.search_runs([experiment]), key=lambda run: run.info.run_name)
    assert [run.data.params["learning_rate"] for run in runs] == ["0.02", "0"]
    curve = client.get_metric_history(runs[0].info.run_id, "held_out_loss")
    assert [(check.step, check.value) for check in curve] == [
        (check["step"], check["held_out_loss"]) for check in records.best.curve
    ]
    # The second trial was worse, so it was never exported.
    assert [len(client.list_artifacts(run.info.run_id)) for run in runs] == [1, 0]

    client.set_terminated(runs[1].info.run_id, "RUNNING")
    sweep(folder / "scan.yaml", folder / "out")
    assert [run.info.status for run in client.search_runs([experiment])] == ["FINISHED"] * 2


def test_the_kept_model_scores_as_its_trial_did(tracked):
    records = Records(tracked[0] / "out")
    held = arrivals(30).filter(pl.col("flight_id") >= "F024")
    errors = Forecaster(records.folder / "best.model").evaluate(held).errors
    error = errors.filter(phase="all", model="best.model", horizon=150)["error_km"].item()
    assert error == pytest.approx(records.best.measures["error_km_150"], rel=1e-4)


def test_the_contour_agrees_with_the_models_own_forecasts(tracked, flown, run, tmp_path):
    model = tracked[0] / "out/best.model"
    flight = arrivals(1, seed=4)
    losses = horizon_losses(model, flight)
    assert losses["history_s"].unique().to_list() == [60, 120, 180, 240]
    assert losses.filter(horizon_s=60)["loss"].n_unique() == 4
    times = flight["timestamp"][48:-12]
    forecasts = (
        Forecaster(model)
        .forecast(flight, every="5s", horizon="60s")
        .filter(pl.col("issued_at").is_in(times.implode()), horizon=60)
    )
    own = losses.filter(history_s=120, horizon_s=60).row(0, named=True)
    assert (own["lasting"], own["trained_so"]) == (forecasts.height, True)
    assert own["position_km"] == pytest.approx(km_between(forecasts, flight[60:]).mean(), rel=1e-3)

    assert run("report", "horizons", flown, "--model", model, "--out", tmp_path / "h.html").code == 0
    assert "data:image/png" in (tmp_path / "h.html").read_text()
    assert "fixed length" in run("report", "horizons", flown, "--model", "general").err


def test_a_sweep_over_detectors_ranks_the_highest_first(tmp_path):
    arrivals(40).write_parquet(tmp_path / "many.parquet")
    text = f"model: anomaly\ntracks: {tmp_path}/many.parquet\nmlflow: no\n"
    text += "settings: {architecture: isolation-forest}\n"
    records = sweep(config(tmp_path, text + "search: {trees: [1, 30]}"), tmp_path / "out", workers=1)
    ranking = records.ranking("roc_auc")
    assert ranking["trees"].to_list() == [30, 1]
    assert ranking["roc_auc"][0] > max(ranking["roc_auc"][1], 0.6)
    assert Monitor(tmp_path / "out/best.model").detector.file.manifest["settings"] == {"trees": 30}
    assert [path.name for path in tmp_path.glob("out/models/*")] == ["0001-seed0.model"]


def test_a_sweep_over_route_models(tmp_path, monkeypatch):
    monkeypatch.setattr("foretrack.routes.training.FEWEST_STEPS", 5)
    for name, table in zip(("plans", "tracks"), simulated(150, 20, 1), strict=False):
        table.write_parquet(tmp_path / f"{name}.parquet")
    monkeypatch.chdir(tmp_path)
    text = "model: route\ntracks: tracks.parquet\nplans: plans.parquet\nregion: [49, -1, 53, 7]\nmlflow: no\n"
    records = sweep(config(tmp_path, text + "settings: {architecture: muac, epochs: 2}"))
    assert records.best.measures["mean_nm"] > 0
    assert RouteModel.load(Path("scan.sweep/best.model")).file.manifest["architecture"] == "muac"


def test_a_pairs_cell_is_the_best_over_all_other_choices(searched, run, tmp_path):
    records = Records(searched.folder)
    records.head["search"] = [["a", []], ["b", []], ["c", []]]
    records.trials = {
        (point, 0): Trial(
            point, 0, {"a": a, "b": b, "c": c}, False, {"loss": 10 * a + b + abs(c - b) / 2}, [], 0
        )
        for point, (a, b, c) in enumerate(np.ndindex(2, 2, 2))
    }
    cells = pair_best(records.ranking("loss"), "a", "c").select("a", "c", "loss")
    assert sorted(cells.rows()) == [(0, 0, 0), (0, 1, 0.5), (1, 0, 10), (1, 1, 10.5)]

    assert (
        run("report", "sweep", searched.folder, "--measure", "error_km_60", "--out", tmp_path / "s.html").code
        == 0
    )
    assert "Pairs of choices" in (tmp_path / "s.html").read_text()
    assert "choose from loss" in run("report", "sweep", searched.folder, "--measure", "luck").err


def test_the_traffic_report_counts_flights_by_type_and_country(run, tmp_path):
    aircraft = [("A", "B738", "LN-A"), ("B", "B738", "SE-B"), ("C", "<b>", "LN-C"), ("D", None, None)]
    pl.concat(
        straight(name, start=(60, 179.5)).with_columns(
            typecode=pl.lit(kind, pl.String), registration=pl.lit(mark, pl.String)
        )
        for name, kind, mark in aircraft
    ).write_parquet(tmp_path / "t.parquet")
    for name in ("c.json", "c.html"):
        assert run("report", "traffic", tmp_path / "t.parquet", "--out", tmp_path / name).code == 0
    counted = {row["value"]: row["flights"] for row in orjson.loads((tmp_path / "c.json").read_bytes())}
    assert counted == {"B738": 2, "<B>": 1, "unknown": 1, "Norway": 2, "Sweden": 1}
    assert "<B>" not in (tmp_path / "c.html").read_text()


def test_airports_keep_the_flights_between_them():
    ends = {"A": ("OSL", "BGO"), "B": ("ENBR", "engm"), "C": ("OSL", "ARN"), "D": ("OSL", None)}
    tracks = pl.concat(
        straight(name).with_columns(origin=pl.lit(one), destination=pl.lit(other, pl.String))
        for name, (one, other) in ends.items()
    )
    assert set(flown_between(tracks, ["osl", "ENBR"])["flight_id"]) == {"A", "B"}
    with pytest.raises(InputError, match="no flight has both"):
        flown_between(straight(), ["OSL"])


@pytest.mark.parametrize("name", shipped_names())
def test_the_shipped_configs_are_sound(name, flown, monkeypatch):
    monkeypatch.setenv("TRACKS", str(flown))
    plan = read_config(name)
    _, seed, choices, _ = Search(plan, {}).next()
    order = plan.order(choices, seed)
    assert order.settings.keys() | {"architecture"} == (plan.settings | choices).keys()
    assert len(plan.seeds) > 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_variables_defaults_and_numbers_are_read(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("WIDE", "32")
    text = BASE + "validation: ${UNSET:-}\nseeds: ${UNSET:-3,4}\nmethod: optuna\ntrials: 2\nsearch:\n"
    text += "  width: ${WIDE:-1}\n  alpha: [1e-6]\n  season: [no, True]\n  mlp_depth: {from: 0, to: 4, whole: yes}\n"
    (tmp_path / "scan.yaml").write_text(text, encoding, newline="\r\n")
    plan = read_config(tmp_path / "scan.yaml")
    assert plan.search == {
        "width": [32],
        "alpha": [1e-6],
        "season": [0, 1],
        "mlp_depth": Span(0, 4, False, True),
    }
    assert (plan.seeds, list(plan.data.files)) == ([3, 4], ["tracks"])


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("serach: {}", "line 5, column 1: 'serach' is not a key of a sweep (did you mean search?)"),
        ("search:\n  widht: [1]", "line 6, column 3: 'widht' is not a setting of gru (did you mean width?)"),
        ("search:\n  width: [8, -1]", "line 6, column 14: width must be from 1"),
        ("search:\n  width: [8.5]", "line 6, column 11: width must be a whole number"),
        ("search:\n  width: [wide]", "'wide' is not a number"),
        ("search:\n  width:", "line 6, column 9: give width a value"),
        ("search:\n  width: []", "list the values of width"),
        ("search:\n  depth: [1]", "both settings and search"),
        ("search:\n  optimiser: [adam, sgd]", "line 6, column 21: 'sgd' is not an optimiser"),
        ("search:\n  alpha: {from: 0, to: 1}", "a grid needs a list"),
        ("search:\n  alpha: {from: 0, til: 1}", "'til' is not a key of a range"),
        ("search:\n  width: {from: 1, to: 9}", "add 'whole: true'"),
        ("search: &a [*a]", "write keys here"),
        ("plans: x", "line 5, column 1: 'plans' is not a key of a sweep over forecast models"),
        ("model: route", "line 5, column 1: model is given twice"),
        ("flights: ${NOT_SET}", "line 5, column 10: set the environment variable NOT_SET"),
        ("flights: nowhere.csv", "line 5, column 10: nowhere.csv: no such file"),
        ("airports: OSL, XXXX", "'XXXX' is not an airport"),
        ("method: optuna", "needs the keys"),
        ("seeds: [1, 1]", "different whole numbers"),
        ("budget: soon", "line 5, column 9: 'soon' is not a duration"),
        ("keep: [best", "line 5: is not YAML"),
        ("keep: " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_config_is_refused_with_its_place(tmp_path, run, more, message):
    outcome = run("sweep", config(tmp_path, BASE + more), "--out", tmp_path / "out")
    assert outcome.code == 1
    assert outcome.err.startswith(f"error: {tmp_path / 'scan.yaml'}")
    assert message in outcome.err
    assert not (tmp_path / "out").exists()
