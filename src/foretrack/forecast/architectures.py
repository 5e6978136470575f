"""The trainable forecasters. A network is imported only for training, since it needs PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.forecast.frames import Frames
from foretrack.forecast.inputs import NetworkInputs
from foretrack.forecast.labels import Labels
from foretrack.forecast.recurrent_inputs import RecurrentInputs, RecurrentLabels
from foretrack.forecast.scene import Scene


class Inputs(Protocol):
    def __call__(
        self, rows: Array, frames: Frames, speed: Array, rng: np.random.Generator | None = None
    ) -> dict[str, Array]: ...


@dataclass(frozen=True)
class Architecture:
    """``network`` is ``module:class``. It outputs ``path``, and may add spreads, a landing and forks.

    ``settings`` are the defaults, and ``sparse_settings`` what changes for data sampled by the minute.
    A ``guarded`` model falls back towards dead reckoning unless held-out flights show that it is better.
    """

    network: str
    inputs: Callable[[Scene], Inputs]
    labels: Callable[[Scene], Callable[[Array, Frames], dict[str, Array]]]
    guarded: bool
    settings: dict[str, float]
    sparse_settings: dict[str, float]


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
    "lstm": Architecture(
        "foretrack.forecast.recurrent:RecurrentNetwork",
        RecurrentInputs,
        RecurrentLabels,
        guarded=False,
        settings={
            "width": 64,
            "depth": 2,
            "mlp_width": 16,
            "alpha": 1e-6,
            "step_s": 10,
            "history_s": 120,
            "horizon_s": 680,
            "batch": 128,
            "learning_rate": 3e-3,
            "weight_decay": 0,
            "examples_per_flight": 120,
        },
        sparse_settings={"step_s": 60, "history_s": 900, "horizon_s": 2040},
    ),
}

SETTING_RANGES = {
    "width": (1, 4096),
    "mlp_width": (1, 4096),
    "depth": (1, 16),
    "dropout": (0, 0.9),
    "placeless": (0, 1),
    "widen": (1, 10),
    "finest_km": (0.1, 10_000),
    "alpha": (0, 1),
    "step_s": (1, 60),
    "history_s": (60, 3600),
    "horizon_s": (60, 2400),
    "batch": (4, 65_536),
    "learning_rate": (0, 1),
    "weight_decay": (0, 10),
    "examples_per_flight": (1, 1_000_000),
}


def architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise InputError(f"{name!r} is not an architecture; choose from {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name]
