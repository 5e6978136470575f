"""Inputs and labels of Bogner's recurrent network: absolute positions at regular steps."""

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


def steps_s(spec: Spec) -> tuple[Array, Array]:
    """The times of the conditioning steps, which end at the last fix, and of the predicted ones."""
    step = spec.options["step_s"]
    past, future = (round(spec.options[name] / step) for name in ("history_s", "horizon_s"))
    return np.arange(-past, 1) * step, np.arange(1, future + 1) * step


def _coordinates(position: Array, altitude_ft: Array) -> Array:
    return np.stack([*geo.to_degrees(position), altitude_ft], axis=-1).astype(np.float32)


class RecurrentInputs:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._past_ms = (steps_s(scene.spec)[0] * 1000).astype(np.int64)

    def __call__(
        self, rows: Array, frames: Frames, speed: Array, rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        scene, known = self.scene, airports()
        past = between(scene.state, *scene.fixes.bracket(rows[:, None], self._past_ms))
        details = scene.details.of_fix[rows]
        ends = np.column_stack([scene.details.origin[details], scene.details.destination[details]])
        return {
            "history": _coordinates(past[..., :3], past[..., 3] * 1000),
            "airports": _coordinates(known.position[ends], known.elevation_ft[ends]),
            "airports_known": (ends >= 0).astype(np.float32),
            "aircraft": scene.codes(rows, AIRCRAFT),
            "axes": frames.axes,
        }


class RecurrentLabels:
    def __init__(self, scene: Scene) -> None:
        self._fixes = scene.fixes
        self._future_ms = (steps_s(scene.spec)[1] * 1000).astype(np.int64)

    def __call__(self, rows: Array, frames: Frames) -> dict[str, Array]:
        position, altitude, lasted = flown(self._fixes, rows, self._future_ms)
        return {"coordinates": _coordinates(position, altitude), "weight": lasted.astype(np.float32)}
