"""Foretrack learns from recorded flights how an airspace is flown."""

from importlib import import_module
from typing import TYPE_CHECKING

from foretrack.errors import ForetrackError, InputError, ModelError

if TYPE_CHECKING:
    from foretrack.forecast.forecaster import Forecaster
    from foretrack.readers import read
    from foretrack.tracks.cleaning import clean
    from foretrack.tracks.resampling import derive_velocity, resample

__all__ = [
    "Forecaster",
    "ForetrackError",
    "InputError",
    "ModelError",
    "clean",
    "derive_velocity",
    "read",
    "resample",
]

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "Forecaster": "forecast.forecaster",
    "clean": "tracks.cleaning",
    "derive_velocity": "tracks.resampling",
    "read": "readers",
    "resample": "tracks.resampling",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'foretrack' has no attribute {name!r}")
    return getattr(import_module(f"foretrack.{_HOMES[name]}"), name)
