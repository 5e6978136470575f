"""The signals of Foretrack's detector at each sample. Each is higher the less usual the flight is."""

from dataclasses import dataclass

import numpy as np

from foretrack.anomaly.course import Course
from foretrack.anomaly.density import SHAPE, STEPS_PER_NAT, cell_of
from foretrack.anomaly.questions import NAMES, Questions
from foretrack.anomaly.residuals import MISSES, Residuals, lone_forecaster
from foretrack.arrays import Array
from foretrack.forecast.learned import KIND
from foretrack.forecast.spec import Site
from foretrack.learning.modelfile import GRAPH, ModelFile
from foretrack.learning.runtime import Graph, in_parallel

DENSITY = "density.bin"
FORECASTER = "forecaster/"
SIGNALS = [*NAMES, "off forecast 0", "off forecast 1", "level forecast 0", "level forecast 1", "place"]
_CHUNK = 4096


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
        questions, residuals = Questions(course, self.site), Residuals(self._forecaster, course, rows)
        residuals.issue_fresh()

        def measure(samples: Array) -> Array:
            table = np.zeros((len(samples), len(SIGNALS) + np.prod(MISSES)), np.float32)

            def fill(part: slice) -> None:
                asked, misses = questions.ask(samples[part]), residuals(samples[part])
                values = table[part, : len(SIGNALS)]
                values[:, : len(NAMES)] = self.graph(asked)["unlikely"]
                values[:, len(NAMES) : -1] = np.log1p(np.abs(np.hstack([misses[..., 1], misses[..., 3]])))
                if self.site:
                    cells = cell_of(asked["place"], self.site.radius_km)
                    values[:, -1] = self._emptiness[cells] / STEPS_PER_NAT
                table[part, len(SIGNALS) :] = misses.reshape(len(misses), -1)

            in_parallel(fill, [slice(start, start + _CHUNK) for start in range(0, len(samples), _CHUNK)])
            return table

        table = course.recall(self, rows, measure)
        return Readings(table[:, : len(SIGNALS)], questions, table[:, len(SIGNALS) :].reshape(-1, *MISSES))


@dataclass(frozen=True)
class Readings:
    """``values`` has a column for each of ``SIGNALS``. The rest is what they were made from."""

    values: Array
    questions: Questions
    misses: Array
