"""Each aircraft's own frame: x ahead, y to the right, in km on the plane that touches the Earth below it.

Points are projected from the Earth's centre, so great circles are straight lines.
"""

from dataclasses import dataclass

import numpy as np

from foretrack import geo
from foretrack.arrays import Array
from foretrack.geo import EARTH_RADIUS_KM


@dataclass(frozen=True)
class Frames:
    """``axes[i]`` is a 3 by 3 matrix whose columns are ahead, right and up."""

    axes: Array

    @classmethod
    def of(cls, position: Array, direction: Array, mirrored: Array | None = None) -> "Frames":
        standing = geo.length(direction) == 0
        if standing.any():
            direction = np.where(standing[:, None], geo.east_and_north(position)[1], direction)
        right = np.cross(direction, position)
        if mirrored is not None:
            right[mirrored] *= -1
        return cls(np.stack([direction, right, position], axis=2).astype(np.float32))

    @property
    def mirrored(self) -> Array:
        flipped: Array = np.linalg.det(self.axes) > 0
        return flipped

    def components(self, vectors: Array) -> Array:
        """The ahead and right parts of vectors shaped (aircraft, ..., 3)."""
        flat = vectors.astype(np.float32, copy=False).reshape(len(vectors), -1, 3)
        parts: Array = (flat @ self.axes)[..., :2].reshape(*vectors.shape[:-1], 2)
        return parts

    def relative(self, states: Array, own: Array) -> Array:
        """Rows of ``Scene.state`` shaped (aircraft, ..., 8), as seen by each aircraft from its ``own`` row.

        The first axis of the result is km ahead, km right, 1,000 ft above, and the other's three rates.
        """
        turn = np.zeros((len(own), 6, 8), np.float32)
        turn[:, :2, :3] = turn[:, 3:5, 4:7] = self.axes[:, :, :2].transpose(0, 2, 1)
        turn[:, 2, 3] = turn[:, 5, 7] = 1
        seen = turn @ states.reshape(len(own), -1, 8).transpose(0, 2, 1)
        seen[:, :3] -= turn[:, :3] @ own[..., None]
        parts: Array = np.ascontiguousarray(seen.transpose(1, 0, 2)).reshape(6, *states.shape[:-1])
        return parts

    def project(self, positions: Array) -> Array:
        """Positions shaped (aircraft, points, 3) as km ahead and right."""
        parts = positions @ self.axes
        km: Array = parts[..., :2] * (EARTH_RADIUS_KM / np.maximum(parts[..., 2:], 0.1))
        return km

    def place(self, ahead: Array, right: Array) -> Array:
        """The inverse of ``project``, as vectors that are not of unit length."""
        parts = np.stack([ahead, right, np.full_like(ahead, EARTH_RADIUS_KM)], axis=1)
        vectors: Array = (self.axes @ parts).transpose(0, 2, 1)
        return vectors


def straight_ahead(km_per_s: Array, seconds: Array) -> Array:
    """The x of an aircraft that holds its speed along a great circle."""
    angle = np.minimum(km_per_s[:, None] * seconds / EARTH_RADIUS_KM, 1.4)
    km: Array = (EARTH_RADIUS_KM * np.tan(angle)).astype(np.float32)
    return km
