"""Time cleaning and forecasting beside their peers.

Usage: python benchmarks/forecast.py SPLIT_FOLDER [PEER_PYTHON]

SPLIT_FOLDER holds terminal/ and flights/. PEER_PYTHON is an interpreter that has traffic 2.13 and pandas<3.
"""

import logging
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from foretrack import Forecaster, clean, read, resample
from foretrack.forecast.architectures import ARCHITECTURES
from foretrack.forecast.forecaster import CHUNK
from foretrack.forecast.inputs import NetworkInputs
from foretrack.forecast.issuing import issue
from foretrack.forecast.recurrent import RecurrentNetwork
from foretrack.forecast.recurrent_inputs import RecurrentInputs
from foretrack.forecast.scene import Scene
from foretrack.learning.runtime import Graph, in_parallel
from foretrack.samples import SAMPLES, sample
from foretrack.tracks.fixes import Fixes

PEER = """
import sys, time
from traffic.core import Traffic
flights = Traffic.from_file(sys.argv[1])
started = time.perf_counter()
flights.filter().resample("10s").eval()
print(time.perf_counter() - started)
"""


def best_of(work, runs=3):
    def timed():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(timed() for _ in range(runs))


def cleaning(peer):
    for name in SAMPLES:
        tracks = read(sample(name))
        ours = best_of(lambda tracks=tracks: resample(clean(tracks).tracks, "10s"), 5)
        line = f"clean and resample {name}: {tracks.height / ours:,.0f} rows/s"
        if peer:
            theirs = float(
                subprocess.check_output([peer, "-W", "ignore", "-c", PEER, sample(name)]).split()[-1]
            )
            line += f"; traffic {tracks.height / theirs:,.0f} rows/s; {theirs / ours:.1f} times"
        print(line)


def compare(what, count, ours, theirs):
    print(
        f"{what}: {count / ours:,.0f}/s; LSTM in PyTorch {count / theirs:,.0f}/s; {theirs / ours:.1f} times"
    )


def networks(tracks):
    """Forecasts 600 s ahead from clean fixes. The LSTM's weights do not affect its speed, so it is untrained."""
    model, fixes = Forecaster("sfo-terminal").method, Fixes(clean(tracks).tracks)
    scene = Scene(fixes, model.spec)
    rows = issue(fixes, every_ms=60_000)[0]
    rows = rows[model.covers(scene, rows)]
    settings = ARCHITECTURES["lstm"].settings | {"horizon_s": 600}
    paper = replace(model.spec, architecture="lstm", options=settings)
    lstm = RecurrentNetwork(paper).eval()

    def batches(inputs, size):
        return [inputs(part, *scene.frames(part)) for part in np.array_split(rows, len(rows) // size)]

    @torch.inference_mode()
    def run_lstm(prepared):
        for batch in prepared:
            lstm({name: torch.from_numpy(values) for name, values in batch.items()})

    graph, prepared = Graph(model.file), batches(NetworkInputs(scene), CHUNK)
    ours = best_of(lambda: in_parallel(graph, prepared))
    recurrent_inputs = RecurrentInputs(Scene(fixes, paper))
    theirs, size = min(
        (best_of(lambda ready=ready: run_lstm(ready), 2), size)
        for size in (128, 512)
        for ready in [batches(recurrent_inputs, size)]
    )
    compare("network alone", len(rows), ours, theirs)
    ours = best_of(
        lambda: in_parallel(model.prepare(Scene(fixes, model.spec)), np.array_split(rows, len(rows) // CHUNK))
    )
    theirs = best_of(lambda: run_lstm(batches(RecurrentInputs(Scene(fixes, paper)), size)), 2)
    compare("with inputs", len(rows), ours, theirs)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    split = Path(sys.argv[1])
    cleaning(sys.argv[2] if len(sys.argv) > 2 else None)
    networks(read(split / "terminal", split / "flights"))
