"""A trained forecaster, run from its model file."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from foretrack import geo
from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.forecast.architectures import architecture
from foretrack.forecast.paths import AHEAD, ALTITUDE, KNOTS_S, LONGEST_HORIZON_S, RADIUS, RIGHT, Paths
from foretrack.forecast.physics import DeadReckoning, reckon_on
from foretrack.forecast.scene import Scene
from foretrack.forecast.spec import Site, Spec
from foretrack.learning.modelfile import MALFORMED, ModelFile, damaged
from foretrack.learning.runtime import Graph, Runner
from foretrack.units import KM_PER_SECOND_PER_KNOT

KIND = "forecast"
SLOWEST_KT = 45
FULLY_WIDENED_S = 300
_TO_FEET = np.array([1, 1, 1000], np.float32)


@dataclass(frozen=True)
class Calibration:
    """What held-out flights showed.

    ``trust`` is the share of the network's correction to dead reckoning that is applied. Past ``last_knot``
    there was too little to check it against. ``scales`` has a row a knot, and multiplies the radius and the
    margins below and above.
    """

    trust: float
    last_knot: int
    scales: Array

    @classmethod
    def none(cls) -> "Calibration":
        return cls(1, len(KNOTS_S) - 1, np.ones((len(KNOTS_S), 3), np.float32))

    def widened(self, factor: float) -> "Calibration":
        """Bands for use in unfamiliar airspace. The first seconds are physics, and alike everywhere."""
        ramp = np.interp(KNOTS_S, [0, FULLY_WIDENED_S], [1, factor]).astype(np.float32)
        return replace(self, scales=self.scales * ramp[:, None])


class Learned:
    def __init__(self, file: ModelFile, graph: Runner | None = None) -> None:
        self.file, self.name = file, file.name
        try:
            spec, calibration = file.manifest["spec"], file.manifest["calibration"]
            self.spec = Spec(**spec | {"site": spec["site"] and Site(**spec["site"])})
            scales = np.array(calibration["scales"], np.float32).reshape(len(KNOTS_S), 3)
            self.calibration = Calibration(float(calibration["trust"]), int(calibration["last_knot"]), scales)
            self._inputs = architecture(self.spec.architecture).inputs
        except (*MALFORMED, InputError) as error:
            raise damaged(file.name, error) from None
        self._graph = graph or Graph(file)

    @property
    def predicts_landings(self) -> bool:
        return self.calibration.trust > 0 and "landing_s" in self._graph.outputs

    def covers(self, scene: Scene, rows: Array) -> Array:
        """Mark the fixes that are like those it was trained on."""
        covered: Array = scene.seasoned[rows]
        # Hovering, or circling in a thermal, leaves too little net speed to give a frame.
        covered &= geo.length(scene.state[rows, 4:7]) >= SLOWEST_KT * KM_PER_SECOND_PER_KNOT
        if self.spec.dense_only:
            covered &= ~scene.fixes.sparse[rows]
        if site := self.spec.site:
            covered &= geo.distance_km(scene.fixes.position[rows], site.centre) <= site.radius_km
        return covered

    def prepare(self, scene: Scene, forks: bool = False) -> Callable[[Array], Paths]:
        inputs, reckoning = self._inputs(scene), DeadReckoning(self.spec.baseline_s)

        def paths_at(rows: Array) -> Paths:
            frames, speed = scene.frames(rows)
            outputs = self._graph(inputs(rows, frames, speed))
            points = np.zeros((len(rows), len(KNOTS_S), 6), np.float32)
            points[..., :RADIUS] = outputs["path"] * _TO_FEET
            if self.calibration.trust < 1 or "spread" not in outputs:
                reckoned = reckoning.paths(scene.fixes, rows).points
                points[..., :RADIUS] += (1 - self.calibration.trust) * (reckoned - points)[..., :RADIUS]
                points[..., RADIUS:] = reckoned[..., RADIUS:]
            paths = Paths.straight(frames, points)
            if self.predicts_landings:
                self._add_doubt_and_landing(paths, outputs, forks)
            points[..., RADIUS:] *= self.calibration.scales
            np.maximum(
                points[..., ALTITUDE], np.minimum(points[:, :1, ALTITUDE], 0), out=points[..., ALTITUDE]
            )
            reckon_on(paths, self._last_knot(paths))
            return paths

        return paths_at

    def _add_doubt_and_landing(self, paths: Paths, outputs: dict[str, Array], forks: bool) -> None:
        paths.points[..., RADIUS:] = outputs["spread"] * np.array([1, 1000, 1000], np.float32)
        lands = (outputs["landing_chance"] > 0) & (outputs["landing_s"] <= LONGEST_HORIZON_S)
        paths.landing_s = np.where(lands, outputs["landing_s"], np.inf)
        if forks:
            odds = np.exp(outputs["fork_scores"] - outputs["fork_scores"].max(axis=1, keepdims=True))
            paths.forks = outputs["fork_offsets"] * _TO_FEET
            paths.fork_weights = odds / odds.sum(axis=1, keepdims=True)

    def _last_knot(self, paths: Paths) -> Array:
        """The first knot outside the site, if that comes before the last one that was checked."""
        stop = np.zeros(paths.points.shape[:2], bool)
        if site := self.spec.site:
            centre = paths.frames.project(np.broadcast_to(site.centre.astype(np.float32), (len(stop), 1, 3)))
            ahead, right = (
                paths.points[..., AHEAD] - centre[..., 0],
                paths.points[..., RIGHT] - centre[..., 1],
            )
            stop = np.hypot(ahead, right) > geo.EARTH_RADIUS_KM * np.tan(site.radius_km / geo.EARTH_RADIUS_KM)
        stop[:, self.calibration.last_knot] = True
        knot: Array = stop.argmax(axis=1)
        return knot
