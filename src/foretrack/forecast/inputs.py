"""The inputs of Foretrack's network at a fix. None of them reads a later fix, of any flight."""

import numpy as np

from foretrack import geo
from foretrack.arrays import Array
from foretrack.forecast.flow import MOVEMENT_FEATURES, MOVEMENTS, WIND_FEATURES, Flow
from foretrack.forecast.frames import Frames, straight_ahead
from foretrack.forecast.paths import KNOTS_S
from foretrack.forecast.scene import Scene
from foretrack.forecast.spec import CATEGORIES
from foretrack.forecast.traffic import LEADER_FEATURES, LEADERS, Leaders
from foretrack.tracks.airports import airports
from foretrack.tracks.fixes import between
from foretrack.units import KM_PER_SECOND_PER_KNOT

HISTORY_S = np.array([4, 8, 13, 20, 30, 45, 60, 90, 120, 180, 300, 600, 1200, 2400])
# Shares of training examples shown without flight details, and without other traffic.
HIDE_DETAILS = 0.2
HIDE_TRAFFIC = 0.1


class NetworkInputs:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        spec = scene.spec
        self._leaders = None if "traffic" in spec.without else Leaders(scene)
        self._flow = Flow(scene, spec.site, self._leaders.timetable) if self._leaders and spec.site else None
        self._reported = {name: values for name, values in scene.fixes.reported.items() if spec.options[name]}

    def __call__(
        self, rows: Array, frames: Frames, speed: Array, rng: np.random.Generator | None = None
    ) -> dict[str, Array]:
        """With ``rng``, optional inputs are hidden at random, so that the network learns to do without."""
        scene, spec, count = self.scene, self.scene.spec, len(rows)
        chance = rng.random((6, count)) if rng else np.ones((6, count))
        detailed = (chance[0] >= HIDE_DETAILS) & ("details" not in spec.without)
        known = scene.details.of_fix[rows]
        routed = detailed & (chance[2] >= HIDE_DETAILS / 2)
        origin = np.where(routed, scene.details.origin[known], -1)
        destination = np.where(routed, scene.details.destination[known], -1)
        shown = np.column_stack([detailed & (chance[3] >= 0.15), detailed, routed, routed])
        state = scene.state.take(rows, axis=0)
        with_traffic = (chance[1] >= HIDE_TRAFFIC).astype(np.float32)[:, None]
        own = [
            self._motion(rows, frames, speed, state),
            self._reported_motion(rows, frames, speed, state, chance[4] >= HIDE_DETAILS),
            _airport(origin, frames, state),
            _airport(destination, frames, state),
            self._wind(rows, frames) * with_traffic,
        ]
        inputs = {
            "own": np.clip(np.hstack(own, dtype=np.float32), -8, 8),
            "categories": scene.codes(rows, CATEGORIES) * shown,
            "straight": straight_ahead(speed, KNOTS_S),
            "altitude": state[:, 3].copy(),
            "leaders": self._leaders.features(rows, frames, speed, destination)
            if self._leaders
            else np.zeros((count, LEADERS, LEADER_FEATURES), np.float32),
        }
        if spec.site:
            offset = state[:, :3] - (spec.site.centre * geo.EARTH_RADIUS_KM).astype(np.float32)
            heading = geo.normalised(frames.axes[:, :, 0] @ spec.site.axes)
            inputs["place"] = np.hstack([offset @ spec.site.axes, heading])
            inputs["movements"] = (
                self._flow.features(rows, frames)
                if self._flow
                else np.zeros((count, MOVEMENTS, MOVEMENT_FEATURES), np.float32)
            )
        if rng and spec.site:
            # Shown no place, the network learns to follow the flights ahead, which serves on days unlike any before.
            placeless = frames.mirrored | (chance[5] < spec.options["placeless"] / 2)
            inputs["place"][placeless] = inputs["movements"][placeless] = inputs["categories"][
                placeless, 2:
            ] = 0
        if rng:
            for name in inputs.keys() & {"leaders", "movements"}:
                inputs[name] *= with_traffic[:, None]
        return inputs

    def _motion(self, rows: Array, frames: Frames, speed: Array, state: Array) -> Array:
        """Mean velocity and climb over each span of history, against the present ones."""
        fixes = self.scene.fixes
        flown_s = (fixes.ms[rows] - fixes.ms[fixes.history_start[rows]]).astype(np.float32)[:, None] / 1000
        spans = np.minimum(HISTORY_S.astype(np.float32), np.maximum(flown_s, 1))
        earlier = between(self.scene.state, *fixes.bracket(rows[:, None], -HISTORY_S * 1000))
        change = (state[:, None, :4] - earlier[..., :4]) / spans[..., None]
        velocity = frames.components(change[..., :3])
        return np.hstack(
            [
                np.arcsinh((velocity[..., 0] - speed[:, None]) * 80),
                np.arcsinh(velocity[..., 1] * 80),
                change[..., 3] * 40,
                spans[:, 5:] / HISTORY_S[5:].astype(np.float32),
                np.column_stack(
                    [
                        speed * 15 - 2.2,
                        state[:, 3] / 10 - 1.5,
                        np.log1p(np.maximum(state[:, 3], 0)) - 2,
                        # Aircraft level off at whole thousands of feet, and slow down for 10,000.
                        np.sin(state[:, 3] * (2 * np.pi)),
                        np.cos(state[:, 3] * (2 * np.pi)),
                        np.tanh(state[:, 3] - 10),
                        np.log(np.maximum(fixes.step_ms[rows], 4000).astype(np.float32) / 10_000),
                    ]
                ),
            ]
        )

    def _reported_motion(
        self, rows: Array, frames: Frames, speed: Array, state: Array, shown: Array
    ) -> Array:
        """How the reported speed, track and climb differ from the derived ones, and which are reported."""
        parts = np.full((len(rows), 3), np.nan, np.float32)
        if "groundspeed" in self._reported:
            parts[:, 0] = (self._reported["groundspeed"][rows] * KM_PER_SECOND_PER_KNOT - speed) * 80
        if "track" in self._reported:
            ahead = frames.components(geo.direction_of(frames.axes[:, :, 2], self._reported["track"][rows]))
            parts[:, 1] = np.arctan2(ahead[:, 1], ahead[:, 0]) * 12
        if "vertical_rate" in self._reported:
            parts[:, 2] = (self._reported["vertical_rate"][rows] / 60_000 - state[:, 7]) * 80
        present = ~np.isnan(parts) & shown[:, None]
        return np.hstack([np.where(present, np.arcsinh(parts), 0), present])

    def _wind(self, rows: Array, frames: Frames) -> Array:
        if not self._flow or "wind" in self.scene.spec.without:
            return np.zeros((len(rows), WIND_FEATURES))
        return self._flow.wind(rows, frames)


def _airport(index: Array, frames: Frames, state: Array) -> Array:
    """Where an airport lies from the aircraft: whether known, direction, distance, and height above it."""
    features = np.zeros((len(index), 8), np.float32)
    if (index >= 0).any():
        position = airports().position[index]
        km = geo.distance_km(position, frames.axes[:, :, 2])
        direction = geo.normalised(frames.components(position))
        height = state[:, 3] - airports().elevation_ft[index] / 1000
        features[:, 0] = 1
        features[:, 1:3] = direction
        features[:, 3] = np.arcsinh(direction[:, 1] * 20) / 2
        features[:, 4] = np.log1p(km) / 2 - 2
        features[:, 5] = np.minimum(km, 700) / 250
        features[:, 6] = np.arcsinh(height / 3)
        features[:, 7] = np.arcsinh(8 * height / (km + 5))
        features *= (index >= 0)[:, None]
    return features
