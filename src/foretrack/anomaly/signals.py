"""The signals of Foretrack's detector at each sample. Each is higher the less usual the flight is."""

from dataclasses import dataclass

import numpy as np

from foretrack.anomaly.course import Course
from foretrack.anomaly.density import SHAPE, STEPS_PER_NAT, cell_of
from foretrack.anomaly.questions import NAMES, Questions
from foretrack.anomaly.residuals import lone_forecaster, residuals
from foretrack.arrays import Array
from foretrack.forecast.learned import KIND
from foretrack.forecast.spec import Site
from foretrack.learning.modelfile import GRAPH, ModelFile
from foretrack.learning.runtime import Graph, in_parallel

DENSITY = "density.bin"
FORECASTER = "forecaster/"
SIGNALS = [*NAMES, "off forecast 0", "off forecast 1", "level forecast 0", "level forecast 1", "place"]
_CHUNK = 2048


def held_forecaster(file: ModelFile) -> ModelFile:
    """The forecaster that the detector was calibrated with. It is kept inside, so it cannot change."""
    members = {GRAPH: file.members[FORECASTER + GRAPH]}
    return ModelFile(KIND, file.name, file.manifest["forecaster"], members)


class Signals:
    def __init__(self, file: ModelFile, site: Site | None) -> None:
        self.site, self.graph = site, Graph(file)
        self._forecaster = lone_forecaster(held_forecaster(file))
        if site:
            self._emptiness = np.frombuffer(file.members[DENSITY], np.uint8).reshape(np.prod(SHAPE))

    def __call__(self, course: Course, rows: Array) -> "Readings":
        questions, misses = Questions(course, self.site), residuals(self._forecaster, course, rows)
        values = np.zeros((len(rows), len(SIGNALS)), np.float32)

        def fill(part: slice) -> None:
            asked = questions.ask(rows[part])
            values[part, : len(NAMES)] = self.graph(asked)["unlikely"]
            values[part, len(NAMES) : -1] = np.log1p(
                np.abs(np.hstack([misses[part, :, 1], misses[part, :, 3]]))
            )
            if self.site:
                values[part, -1] = (
                    self._emptiness[cell_of(asked["place"], self.site.radius_km)] / STEPS_PER_NAT
                )

        in_parallel(fill, [slice(start, start + _CHUNK) for start in range(0, len(rows), _CHUNK)])
        return Readings(values, questions, misses)


@dataclass(frozen=True)
class Readings:
    """``values`` has a column for each of ``SIGNALS``. The rest is what they were made from."""

    values: Array
    questions: Questions
    misses: Array
