"""Forecasts that learn nothing: the baselines, and the way out when no model can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foretrack import geo
from foretrack.arrays import Array
from foretrack.forecast.frames import Frames, straight_ahead
from foretrack.forecast.paths import ABOVE, AHEAD, ALTITUDE, BELOW, KNOTS_S, RADIUS, RIGHT, Paths
from foretrack.forecast.scene import SHORTEST_HISTORY_S
from foretrack.tracks.fixes import Fixes, Motion
from foretrack.tracks.legs import LONGEST_GAP_S
from foretrack.tracks.resampling import velocity
from foretrack.units import KM_PER_SECOND_PER_KNOT

# A climb or descent fades with this time constant, since none goes on for ever.
LEVEL_OFF_S = 250
WIDEST_TURN_RAD = np.pi


def doubt(km_per_s: Array, altitude_ft: Array, seconds: Array) -> tuple[Array, Array]:
    """A rough 90% radius (km) and altitude margin (ft) for dead reckoning. Aircraft turn more when low."""
    low = np.interp(np.nan_to_num(altitude_ft), [12_000, 32_000], [1, 0.25]).astype(np.float32)[:, None]
    radius = low * (km_per_s[:, None] + 0.01) * 1.3 * seconds**2 / (seconds + 110)
    return radius, np.sqrt(low) * 12_000 * np.tanh(seconds / 800)


@dataclass(frozen=True)
class DeadReckoning:
    """Continues the great circle through the last fix and the latest fix at least a baseline earlier."""

    baseline_s: float = 20
    name: str = "dead-reckoning"

    def prepare(self, fixes: Fixes) -> Callable[[Array], Paths]:
        return lambda rows: self.paths(fixes, rows)

    def paths(self, fixes: Fixes, rows: Array) -> Paths:
        motion = self._motion(fixes, rows)
        altitude = fixes.altitude[rows]
        points = np.zeros((len(rows), len(KNOTS_S), 6), np.float32)
        points[..., AHEAD] = straight_ahead(motion.km_per_s, KNOTS_S)
        climbed = motion.ft_per_s[:, None] * (LEVEL_OFF_S * np.tanh(KNOTS_S / LEVEL_OFF_S))
        points[..., ALTITUDE] = np.maximum(altitude[:, None] + climbed, np.minimum(altitude, 0)[:, None])
        radius, margin = doubt(motion.km_per_s, altitude, KNOTS_S)
        points[..., RADIUS] = radius + 0.15
        points[..., BELOW] = points[..., ABOVE] = margin + 50
        return Paths.straight(Frames.of(fixes.position[rows], motion.direction), points)

    def _motion(self, fixes: Fixes, rows: Array) -> Motion:
        """Reported velocity serves where positions say little: in the first seconds, and after a long gap."""
        motion = fixes.motion(rows, self.baseline_s)
        new = np.flatnonzero(
            (motion.span_s < SHORTEST_HISTORY_S) | (motion.span_s > self.baseline_s + LONGEST_GAP_S)
        )
        if len(new):
            reported = velocity(fixes, rows[new])
            known = ~np.isnan(reported["groundspeed"] + reported["track"])
            new = new[known]
            motion.direction[new] = geo.direction_of(fixes.position[rows[new]], reported["track"][known])
            motion.km_per_s[new] = reported["groundspeed"][known] * KM_PER_SECOND_PER_KNOT
            motion.ft_per_s[new] = np.nan_to_num(reported["vertical_rate"][known]) / 60
        return motion


@dataclass(frozen=True)
class ConstantTurn(DeadReckoning):
    """Holds the rate of turn between the last two baselines, for at most half a circle."""

    name: str = "constant-turn"

    def paths(self, fixes: Fixes, rows: Array) -> Paths:
        paths = super().paths(fixes, rows)
        now = self._motion(fixes, rows)
        before = fixes.motion(fixes.row_at(rows, -round(self.baseline_s * 1000)), self.baseline_s)
        ahead, right = paths.frames.components(before.direction).T
        rate = (
            -np.arctan2(right, ahead)
            * (before.km_per_s > 0)
            / np.maximum((now.span_s + before.span_s) / 2, 1)
        )
        rate = np.where(np.abs(rate) < 1e-7, 1e-7, rate)[:, None]
        turning_s = np.minimum(KNOTS_S, WIDEST_TURN_RAD / np.abs(rate))
        # The chord's direction is the heading of half a baseline ago.
        start = np.exp(1j * rate * now.span_s[:, None] / 2)
        end = start * np.exp(1j * rate * turning_s)
        flown = now.km_per_s[:, None] * ((end - start) / (1j * rate) + end * (KNOTS_S - turning_s))
        paths.points[..., AHEAD], paths.points[..., RIGHT] = flown.real, flown.imag
        return paths


def reckon_on(paths: Paths, last_knot: Array) -> None:
    """Past the last trusted knot of each path that does not land, hold its velocity and let doubt grow."""
    cut = np.flatnonzero((last_knot < len(KNOTS_S) - 1) & np.isinf(paths.landing_s))
    knot = np.maximum(last_knot[cut], 1)
    last, before = paths.points[cut, knot], paths.points[cut, knot - 1]
    rate = (last - before) / (KNOTS_S[knot] - KNOTS_S[knot - 1])[:, None]
    over_s = np.maximum(KNOTS_S - KNOTS_S[knot, None], 0)
    radius, margin = doubt(np.hypot(rate[:, AHEAD], rate[:, RIGHT]), last[:, ALTITUDE], over_s)
    climbed = rate[:, ALTITUDE, None] * LEVEL_OFF_S * np.tanh(over_s / LEVEL_OFF_S)
    climbed = np.maximum(climbed, -np.maximum(last[:, ALTITUDE, None], 0))
    growth = [rate[:, AHEAD, None] * over_s, rate[:, RIGHT, None] * over_s, climbed, radius, margin, margin]
    onward = last[:, None] + np.stack(growth, axis=2)
    if paths.forks is not None:
        kept = np.minimum(np.arange(len(KNOTS_S)), knot[:, None])[:, None, :, None]
        paths.forks[cut] = np.take_along_axis(paths.forks[cut], kept, axis=2)
    paths.points[cut] = np.where(over_s[..., None] > 0, onward, paths.points[cut])
    paths.trusted_s[cut] = KNOTS_S[knot]
