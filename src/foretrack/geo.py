"""Geometry on a sphere. Positions are unit vectors, so the poles and 180° need no special case."""

import numpy as np

from foretrack.arrays import Array

EARTH_RADIUS_KM = 6371.0088


def to_vectors(latitude: Array, longitude: Array) -> Array:
    phi, lam = np.radians(latitude), np.radians(longitude)
    cos_phi = np.cos(phi)
    return np.stack([cos_phi * np.cos(lam), cos_phi * np.sin(lam), np.sin(phi)], axis=-1)


def to_degrees(vectors: Array) -> tuple[Array, Array]:
    """Latitude and longitude of vectors of any length."""
    x, y, z = (np.ascontiguousarray(vectors[..., axis]) for axis in range(3))
    return np.degrees(np.arctan2(z, np.sqrt(x * x + y * y))), np.degrees(np.arctan2(y, x))


def dot(a: Array, b: Array) -> Array:
    product: Array = np.einsum("...i,...i->...", a, b)
    return product


def length(vectors: Array) -> Array:
    return np.sqrt(dot(vectors, vectors))


def normalised(vectors: Array) -> Array:
    """Vectors scaled to length 1. A zero vector stays zero."""
    scaled: Array = vectors / np.maximum(length(vectors), 1e-15)[..., None]
    return scaled


def distance_km(a: Array, b: Array) -> Array:
    """Great-circle distance, from the chord: ``2 R asin(|a - b| / 2)``."""
    distance: Array = 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(length(a - b) / 2, 1))
    return distance


def east_and_north(position: Array) -> tuple[Array, Array]:
    x, y, z = position[..., 0], position[..., 1], position[..., 2]
    from_axis = np.sqrt(x * x + y * y)
    at_pole = from_axis == 0
    cos_lam, sin_lam = (x + at_pole) / (from_axis + at_pole), y / (from_axis + at_pole)
    east = np.stack([-sin_lam, cos_lam, np.zeros_like(x)], axis=-1)
    return east, np.stack([-z * cos_lam, -z * sin_lam, from_axis], axis=-1)


def onward(earlier: Array, position: Array) -> Array:
    """The direction at ``position`` of the great circle that comes from ``earlier``."""
    step = position - earlier
    return normalised(step - position * dot(step, position)[..., None])


def bearing(position: Array, direction: Array) -> Array:
    """Degrees clockwise from true north."""
    east, north = east_and_north(position)
    degrees: Array = np.degrees(np.arctan2(dot(direction, east), dot(direction, north))) % 360
    return degrees


def direction_of(position: Array, bearing_degrees: Array) -> Array:
    east, north = east_and_north(position)
    angle = np.radians(bearing_degrees)[..., None]
    direction: Array = east * np.sin(angle) + north * np.cos(angle)
    return direction


def travel(position: Array, direction: Array, km: Array) -> Array:
    angle = (km / EARTH_RADIUS_KM)[..., None]
    reached: Array = position * np.cos(angle) + direction * np.sin(angle)
    return reached
