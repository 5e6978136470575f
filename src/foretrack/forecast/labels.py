"""What flights went on to do. The only part of forecasting that looks ahead."""

import numpy as np

from foretrack import geo
from foretrack.arrays import Array
from foretrack.forecast.frames import Frames
from foretrack.forecast.paths import KNOTS_S
from foretrack.forecast.scene import Scene
from foretrack.tracks.endings import endings
from foretrack.tracks.fixes import Fixes, between

# The weight of a label after the track's end, where the aircraft is taken to stand on the runway or fly on.
# Without these a model would learn that no flight ever leaves the recorded area.
AFTER_END_WEIGHT = 0.3
FLY_ON_FOR_S = 600


def flown(fixes: Fixes, rows: Array, offset_ms: Array) -> tuple[Array, Array, Array]:
    """Position and altitude at times after each row, and whether the flight lasted that long."""
    where = fixes.bracket(rows[:, None], offset_ms)
    lasted = fixes.ms[rows, None] + offset_ms <= fixes.ms[fixes.last[fixes.flight[rows]], None]
    return geo.normalised(between(fixes.position, *where)), between(fixes.altitude, *where), lasted


class Labels:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self._endings = endings(scene.fixes)

    def __call__(self, rows: Array, frames: Frames) -> dict[str, Array]:
        fixes, state, ends = self.scene.fixes, self.scene.state, self._endings
        flight = fixes.flight[rows]
        before, after, share = fixes.bracket(rows[:, None], (KNOTS_S * 1000).astype(np.int64))
        future = between(state, before, after, share)[..., :4]
        left_s = (fixes.ms[ends.row[flight]] - fixes.ms[rows]).astype(np.float32) / 1000
        over_s = np.maximum(KNOTS_S - left_s[:, None], 0)
        landed, flew_on = ends.landed[flight, None], ends.flew_on[flight, None]
        end = state.take(ends.row[flight], axis=0)[:, None]
        onward = end[..., :4].copy() + np.zeros_like(future)
        onward[..., :3] += end[..., 4:7] * (over_s * flew_on)[..., None]
        onward[..., 3] += end[..., 7] * 250 * np.tanh(over_s / 250) * flew_on
        future = np.where(over_s[..., None] > 0, onward, future)

        # A label is no use across a jump, or interpolated over a gap far longer than the usual step.
        joined = fixes.history_start[after] <= rows[:, None]
        dense = fixes.ms[after] - fixes.ms[before] <= 3 * fixes.tracked_for_ms[before]
        after_end = AFTER_END_WEIGHT * (landed | (flew_on & (over_s < FLY_ON_FOR_S)))
        weight = np.where(over_s > 0, after_end, dense) * joined
        no_landing_soon = flew_on[:, 0] | (left_s > KNOTS_S[-1])
        return {
            "path": np.concatenate([frames.project(future[..., :3]), future[..., 3:]], axis=2),
            "weight": weight.astype(np.float32),
            "landing_s": np.where(no_landing_soon, np.inf, left_s).astype(np.float32),
            "landing_known": (no_landing_soon | landed[:, 0]).astype(np.float32),
        }
