"""Foretrack learns from recorded flights how an airspace is flown."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from foretrack.errors import ForetrackError, InputError, ModelError

if TYPE_CHECKING:
    from foretrack.airspace.volumes import Airspace
    from foretrack.anomaly.monitor import Monitor
    from foretrack.flow.load import SectorLoad
    from foretrack.flow.whatif import WhatIf
    from foretrack.forecast.forecaster import Forecaster
    from foretrack.readers import ReadOptions, read
    from foretrack.routes.predictor import RoutePredictor
    from foretrack.tracks.cleaning import clean
    from foretrack.tracks.resampling import derive_velocity, resample

# Otherwise merely importing ONNX Runtime stores a device id and reports to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "Airspace",
    "Forecaster",
    "ForetrackError",
    "InputError",
    "ModelError",
    "Monitor",
    "ReadOptions",
    "RoutePredictor",
    "SectorLoad",
    "WhatIf",
    "clean",
    "derive_velocity",
    "read",
    "resample",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "Airspace": "airspace.volumes",
    "Forecaster": "forecast.forecaster",
    "Monitor": "anomaly.monitor",
    "ReadOptions": "readers",
    "RoutePredictor": "routes.predictor",
    "SectorLoad": "flow.load",
    "WhatIf": "flow.whatif",
    "clean": "tracks.cleaning",
    "derive_velocity": "tracks.resampling",
    "read": "readers",
    "resample": "tracks.resampling",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'foretrack' has no attribute {name!r}")
    return getattr(import_module(f"foretrack.{_HOMES[name]}"), name)
