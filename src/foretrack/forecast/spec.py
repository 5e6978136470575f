"""What a forecaster must know about its training data to build its inputs again."""

from dataclasses import dataclass, field

import numpy as np

from foretrack import geo
from foretrack.arrays import Array

CATEGORIES = ("typecode", "airline", "origin", "destination")
# Groups of inputs that a model can be trained without.
INPUT_GROUPS = ("place", "details", "traffic", "wind")


@dataclass(frozen=True)
class Site:
    """The circle that holds a model's training flights, centred where most of them take off and land."""

    latitude: float
    longitude: float
    elevation_ft: float
    radius_km: float

    @property
    def centre(self) -> Array:
        return geo.to_vectors(np.array(self.latitude), np.array(self.longitude))

    @property
    def axes(self) -> Array:
        """East and north at the centre, as the columns of a 3 by 2 matrix."""
        return np.stack(geo.east_and_north(self.centre), axis=1).astype(np.float32)


@dataclass(frozen=True)
class Spec:
    """Stored in the model file.

    ``baseline_s`` is the span over which velocity is measured. ``memory_s`` is how long ago another
    flight may have passed and still count as the one ahead. A model without a ``site``
    knows no place, and one that is ``dense_only`` has not seen sampling by the minute.
    ``vocabulary`` lists the values of each category that have an embedding.
    """

    architecture: str = "foretrack"
    baseline_s: float = 20
    memory_s: float = 4 * 3600
    site: Site | None = None
    dense_only: bool = False
    without: list[str] = field(default_factory=list)
    vocabulary: dict[str, list[str]] = field(default_factory=dict)
    options: dict[str, float] = field(default_factory=dict)

    @property
    def sparse(self) -> bool:
        """Whether the model was made for fixes about a minute apart."""
        return self.baseline_s > 60
