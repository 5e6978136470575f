"""Inputs and labels of Bogner's networks: absolute positions at regular steps."""

import math

import numpy as np

from foretrack import geo
from foretrack.arrays import Array
from foretrack.forecast.frames import Frames
from foretrack.forecast.labels import flown
from foretrack.forecast.scene import Scene
from foretrack.forecast.spec import Spec
from foretrack.tracks.airports import airports
from foretrack.tracks.fixes import between

AIRCRAFT = ("typecode", "country", "registration")
# A day, a week and a year, in days.
CYCLES = np.array([1, 7, 365.2425])


def steps_s(spec: Spec) -> tuple[Array, Array]:
    """The times of the conditioning steps, which end at the last fix, and of the predicted ones."""
    step = spec.options["step_s"]
    past, future = round(spec.options["history_s"] / step), math.ceil(spec.options["horizon_s"] / step)
    return np.arange(-past, 1) * step, np.arange(1, future + 1) * step


def _coordinates(position: Array, altitude_ft: Array) -> Array:
    return np.stack([*geo.to_degrees(position), altitude_ft], axis=-1).astype(np.float32)


class RecurrentInputs:
    """Before a flight's first fix, that fix stands."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._past_ms = (steps_s(scene.spec)[0] * 1000).astype(np.int64)

    def __call__(
        self, rows: Array, frames: Frames, speed: Array, rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        scene, options, known = self.scene, self.scene.spec.options, airports()
        past = between(scene.state, *scene.fixes.bracket(rows[:, None], self._past_ms))
        details, detailed = scene.details.of_fix[rows], "details" not in scene.spec.without
        ends = np.column_stack([scene.details.origin[details], scene.details.destination[details]])
        inputs = {
            "history": _coordinates(past[..., :3], past[..., 3] * 1000),
            "airports": _coordinates(known.position[ends], known.elevation_ft[ends]),
            "airports_known": ((ends >= 0) & detailed).astype(np.float32),
            "aircraft": scene.codes(rows, AIRCRAFT) * detailed,
            "axes": frames.axes,
        }
        if options.get("airline"):
            inputs["airline"] = scene.codes(rows, ("airline",)) * detailed
        if options.get("season"):
            angle = 2 * np.pi * (scene.fixes.ms[rows, None] / 86_400_000 / CYCLES % 1)
            inputs["season"] = np.hstack([np.sin(angle), np.cos(angle)], dtype=np.float32)
        return inputs


class RecurrentLabels:
    def __init__(self, scene: Scene) -> None:
        self._fixes = scene.fixes
        self._future_ms = (steps_s(scene.spec)[1] * 1000).astype(np.int64)

    def __call__(self, rows: Array, frames: Frames) -> dict[str, Array]:
        position, altitude, lasted = flown(self._fixes, rows, self._future_ms)
        return {"coordinates": _coordinates(position, altitude), "weight": lasted.astype(np.float32)}
