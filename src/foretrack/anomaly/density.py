"""How much of a site's traffic flies through each place on each heading."""

import numpy as np

from foretrack.arrays import Array

CELLS = 240
HEADINGS = 24
SHAPE = (CELLS, CELLS, HEADINGS)
# Each smoothing: its weight, and its width in cells and in headings. Wide ones rank the places never flown.
SMOOTHINGS = ((0.8, 0.7, 0.5), (0.18, 2, 0.8), (0.02, 6, 1.5))
STEPS_PER_NAT = 8


def cell_of(place: Array, radius_km: float) -> Array:
    east, north = np.clip((place[:, :2] / radius_km + 1) * (CELLS / 2), 0, CELLS - 1).astype(np.intp).T
    heading = (np.arctan2(place[:, 2], place[:, 3]) / (2 * np.pi) + 1) * HEADINGS
    cell: Array = (east * CELLS + north) * HEADINGS + heading.astype(np.intp) % HEADINGS
    return cell


def emptiness(place: Array, radius_km: float, flights: int) -> Array:
    """A byte for each cell: ``-log`` of the samples there for each flight, in eighths."""
    from scipy.ndimage import gaussian_filter

    counts = (
        np.bincount(cell_of(place, radius_km), minlength=np.prod(SHAPE)).reshape(SHAPE).astype(np.float32)
    )
    density = sum(
        weight * gaussian_filter(counts, (cells, cells, headings), mode=("constant", "constant", "wrap"))
        for weight, cells, headings in SMOOTHINGS
    )
    table: Array = (
        np.clip(-np.log((density + 1e-4) / flights) * STEPS_PER_NAT, 0, 255).astype(np.uint8).ravel()
    )
    return table
