"""What all commands share: help, extras, progress and stopping."""

import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import polars as pl
import pytest
from simulated import straight

from foretrack import progress
from foretrack.cli import extras

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and a pseudo-terminal")
# The signal comes once the first rows are on disk, and again while they are being removed.
STOPPED_WHILE_WRITING = """
import os, sys, pathlib, polars as pl
from foretrack.cli import main
number, write, unlink = int(sys.argv[1]), pl.DataFrame.write_csv, pathlib.Path.unlink
pl.DataFrame.write_csv = lambda *a, **k: (write(*a, **k), os.kill(os.getpid(), number))
pathlib.Path.unlink = lambda *a, **k: (os.kill(os.getpid(), number), unlink(*a, **k))
main(sys.argv[2:])
"""


def helps(run, *command):
    text = run(*command, "--help").out
    yield text
    for name in re.findall(r"^  (\w+)  ", text.partition("Commands:")[2], re.MULTILINE):
        yield from helps(run, *command, name)


def test_help_is_in_order_whole_and_names_its_values(run):
    first, *others = helps(run)
    assert re.findall(r"^  (\w+)  ", first, re.MULTILINE)[:6] == [
        "demo",
        "forecast",
        "detect",
        "route",
        "load",
        "serve",
    ]
    assert len(others) > 20
    assert "foretrack forecast [OPTIONS] TRACKS..." in others[1]
    assert [text for text in (first, *others) if re.search(r"<[a-z]|\{\w+\}|[a-z,]\.\.\.", text)] == []


def test_version(run):
    assert re.fullmatch(r"foretrack \d+\.\d+\S*\n", run("--version").out)


@pytest.mark.parametrize(
    ("command", "missing", "extra"),
    [
        ("train forecast x --out m", "onnxscript", "train"),
        ("train anomaly x --out m", "sklearn", "train"),
        ("train route x --out m", "torch", "train"),
        ("report horizons x --model m", "torch", "train"),
        ("sweep x", "torch", "experiments"),
        ("sweep x --scheduler x", "optuna dask", "experiments,cluster"),
        ("ingest x --out y --scheduler x", "dask", "cluster"),
    ],
)
def test_a_missing_extra_is_named_before_any_file_is_read(run, monkeypatch, command, missing, extra):
    monkeypatch.setattr(extras, "find_spec", lambda name: name not in missing.split())
    outcome = run(*command.split())
    assert (outcome.code, outcome.err.endswith(f'pip install "foretrack[{extra}]"\n')) == (1, True)


def test_a_finished_flight_is_given_a_time_to_forecast_from(run, tmp_path):
    flown = straight(duration=300, step=10, knots=140, altitude=500).with_columns(onground=False)
    last = flown.tail(1).with_columns(onground=True)
    parked = [last.with_columns(pl.col("timestamp") + pl.duration(seconds=n)) for n in range(10, 100, 10)]
    pl.concat([flown, *parked]).with_columns(
        groundspeed=pl.when("onground").then(0).otherwise(140)
    ).write_csv(path := tmp_path / "flight.csv")
    span = re.search(r"flew from (\S+) to (\S+):", run("forecast", path).err).groups()
    assert span == ("2024-03-04T12:00:00Z", "2024-03-04T12:05:00Z")
    assert "on-ground" not in run("forecast", path, "--at", span[1]).out


def test_no_alerts_make_no_table(run, tmp_path):
    straight().write_csv(path := tmp_path / "flight.csv")
    outcome = run("detect", path)
    assert outcome.out == ""
    assert re.search(r"The highest score is \d\.\d\d, and a deviation starts at 2\.\n$", outcome.err)


def test_steps_move_the_innermost_task_of_their_own_thread():
    shown = []

    @contextmanager
    def display(name):
        yield lambda done: shown.append((name, done))

    with progress.shown_on(display), progress.task("outer") as advance:
        with progress.task("inner"):
            assert list(progress.steps("ab", 2)) == ["a", "b"]
            other = threading.Thread(target=progress.advance, args=[0.9])
            other.start()
            other.join()
        advance(0.1)
        list(progress.steps("ab", 2))
    assert shown == [("inner", 0.5), ("inner", 1), ("outer", 0.1)]


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_old_file_and_nothing_else(tmp_path, number):
    straight().write_csv(tmp_path / "flight.csv")
    (tmp_path / "out.csv").write_text("old")
    screen, terminal = os.openpty()
    process = subprocess.Popen(
        [
            sys.executable,
            "-c",
            STOPPED_WHILE_WRITING,
            str(+number),
            "forecast",
            "flight.csv",
            "--out",
            "out.csv",
        ],
        cwd=tmp_path,
        stderr=terminal,
        env={name: os.environ[name] for name in os.environ.keys() - {"ORT_DISABLE_TELEMETRY"}}
        | {"TERM": "xterm", "TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    shown = b""
    with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as file:
        while more := file.read(4096):
            shown += more
    assert process.wait() == -number
    assert b"Forecasting" in shown and b"Writing out.csv" in shown and b"Traceback" not in shown
    # ONNX Runtime's telemetry would leave a file of its own here.
    assert sorted(path.name for path in tmp_path.iterdir()) == ["flight.csv", "out.csv"]
    assert (tmp_path / "out.csv").read_text() == "old"


@posix
def test_ctrl_c_ends_a_wait():
    script = """
import signal, threading
from foretrack.cli import app, main
@app.app.command()
def wait():
    import polars
    threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    threading.Event().wait()
signal.signal(signal.SIGINT, signal.default_int_handler)
main(["wait"])
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == -signal.SIGINT


@posix
def test_workers_leave_ctrl_c_to_their_parent():
    script = """
import signal
from foretrack.ingest.workers import Workers
with Workers(2) as workers:
    print(*workers.run([lambda: signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, [])] * 2))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stdout == b"True True\n"
