"""The trainable forecasters. A network is imported only for training, since it needs PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from foretrack.arrays import Array
from foretrack.forecast.frames import Frames
from foretrack.forecast.inputs import NetworkInputs
from foretrack.forecast.labels import Labels
from foretrack.forecast.recurrent_inputs import RecurrentInputs, RecurrentLabels
from foretrack.forecast.scene import Scene
from foretrack.learning.settings import LOOP_RANGES, Ranges, check_names

# A user's own network is recorded as "lstm/Class", after the architecture whose inputs it takes.
OWN_MARK = "/"


class Inputs(Protocol):
    def __call__(
        self, rows: Array, frames: Frames, speed: Array, rng: np.random.Generator | None = None
    ) -> dict[str, Array]: ...


@dataclass(frozen=True)
class Architecture:
    """``network`` is ``module:class``. It outputs ``path``, and may add spreads, a landing and forks.

    ``settings`` are the defaults, and ``sparse_settings`` what changes for data sampled by the minute.
    A ``guarded`` model falls back towards dead reckoning unless held-out flights show that it is better.
    One that ``follows_paper`` works in absolute positions, and knows countries and rare types by name too.
    """

    network: str
    inputs: Callable[[Scene], Inputs]
    labels: Callable[[Scene], Callable[[Array, Frames], dict[str, Array]]]
    guarded: bool
    settings: dict[str, float]
    sparse_settings: dict[str, float]
    follows_paper: bool = False


_PAPER = Architecture(
    "foretrack.forecast.recurrent:RecurrentNetwork",
    RecurrentInputs,
    RecurrentLabels,
    guarded=False,
    settings={
        "width": 64,
        "depth": 2,
        "mlp_width": 16,
        "mlp_depth": 0,
        "aircraft_width": 128,
        "aircraft_latent": 4,
        "dropout": 0,
        "alpha": 1e-6,
        "step_s": 10,
        "history_s": 120,
        "horizon_s": 680,
        "season": 0,
        "airline": 0,
        "batch": 128,
        "learning_rate": 3e-3,
        "weight_decay": 0,
        "examples_per_flight": 120,
    },
    sparse_settings={"step_s": 60, "history_s": 900, "horizon_s": 2040},
    follows_paper=True,
)
_ATTENDING = replace(_PAPER, settings=_PAPER.settings | {"heads": 4})

ARCHITECTURES = {
    "foretrack": Architecture(
        "foretrack.forecast.network:ForecastNetwork",
        NetworkInputs,
        Labels,
        guarded=True,
        settings={
            "width": 320,
            "depth": 3,
            "dropout": 0.1,
            "finest_km": 12,
            "placeless": 0.35,
            "widen": 1,
            "batch": 1024,
            "learning_rate": 3e-3,
            "weight_decay": 0.05,
            "examples_per_flight": 200,
        },
        sparse_settings={"finest_km": 48, "placeless": 0.1, "dropout": 0, "examples_per_flight": 300},
    ),
    "rnn": replace(_PAPER, network="foretrack.forecast.recurrent:PlainNetwork"),
    "lstm": _PAPER,
    "gru": replace(_PAPER, network="foretrack.forecast.recurrent:GatedNetwork"),
    "attention": replace(_ATTENDING, network="foretrack.forecast.attention:AttentionNetwork"),
    "transformer": replace(_ATTENDING, network="foretrack.forecast.attention:TransformerNetwork"),
}

SETTING_RANGES: Ranges = {
    **LOOP_RANGES,
    "width": (1, 4096),
    "mlp_width": (1, 4096),
    "aircraft_width": (1, 4096),
    "aircraft_latent": (1, 256),
    "depth": (1, 16),
    "mlp_depth": (0, 16),
    "heads": (1, 64),
    "season": (0, 1),
    "airline": (0, 1),
    "dropout": (0.0, 0.9),
    "placeless": (0.0, 1.0),
    "widen": (1.0, 10.0),
    "finest_km": (0.1, 10_000.0),
    "alpha": (0.0, 1.0),
    "step_s": (1.0, 300.0),
    "history_s": (10.0, 3600.0),
    "horizon_s": (10.0, 2400.0),
    "examples_per_flight": (1.0, 1_000_000.0),
}


def architecture(name: str) -> Architecture:
    name = name.partition(OWN_MARK)[0]
    check_names([name], ARCHITECTURES, "an architecture")
    return ARCHITECTURES[name]
