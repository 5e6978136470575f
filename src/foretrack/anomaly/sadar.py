"""Running SADAR's detectors, which score whole windows."""

from collections.abc import Callable

import numpy as np
import orjson

from foretrack.anomaly.course import Course
from foretrack.anomaly.detector import Detector, Judged
from foretrack.anomaly.evidence import Evidence
from foretrack.anomaly.windows import STEPS, cut_windows
from foretrack.arrays import Array
from foretrack.learning.modelfile import ModelFile
from foretrack.learning.runtime import Graph, in_parallel

FOREST = "isolation-forest"
AUTOENCODERS = ("lstm", "transformer", "vae-lstm", "convolutional")
ENSEMBLES: dict[str, Callable[..., Array]] = {"ensemble-mean": np.mean, "ensemble-max": np.max}
ENSEMBLE_MEMBERS = ("lstm", "transformer", "vae-lstm")
TREES = "trees.json"
WINDOW_EVERY_S = 60
_CHUNK = 256

# From windows to a score for each, and one for each of its steps.
Scorer = Callable[[Array], tuple[Array, Array]]


def summaries(values: Array) -> Array:
    """The forest's input: the mean, deviation, least and most of each feature."""
    return np.hstack([values.mean(axis=1), values.std(axis=1), values.min(axis=1), values.max(axis=1)])


def forest_scorer(content: bytes) -> Scorer:
    """Nodes of all trees in one table. A leaf is its own child, and holds its path length over the usual one."""
    trees = {name: np.array(values) for name, values in orjson.loads(content).items()}

    def score(values: Array) -> tuple[Array, Array]:
        features, node = summaries(values), np.tile(trees["roots"], (len(values), 1))
        for _ in range(min(int(trees["depth"]), 64)):
            left = np.take_along_axis(features, trees["feature"][node], 1) <= trees["threshold"][node]
            node = np.where(left, trees["left"][node], trees["right"][node])
        scores = 2 ** -trees["length"][node].mean(axis=1)
        # It knows nothing of a window until the window ends.
        return scores, np.where(np.arange(STEPS) == STEPS - 1, scores[:, None], -np.inf)

    return score


def autoencoder_scorer(graph: Graph) -> Scorer:
    def score(values: Array) -> tuple[Array, Array]:
        errors = graph({"windows": values})["errors"]
        return errors.mean(axis=1), errors

    return score


def in_chunks(scorer: Scorer, values: Array) -> tuple[Array, Array]:
    if not len(values):
        return np.zeros(0), np.zeros((0, STEPS))
    parts = in_parallel(scorer, np.array_split(values, len(values) // _CHUNK + 1))
    whole, steps = (np.concatenate(part) for part in zip(*parts, strict=True))
    return whole, steps


class WindowDetector(Detector):
    """``members`` gives each part the mean and deviation of its held-out scores, which an ensemble needs."""

    stands_s = WINDOW_EVERY_S

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file)
        self._members = [
            (
                file.members[member_name(name)],
                member_scorer(file, name),
                float(usual["mean"]),
                float(usual["deviation"]),
            )
            for name, usual in file.manifest["members"].items()
        ]
        self._combine = ENSEMBLES.get(self.architecture, np.mean)

    def score_windows(
        self, values: Array, known: dict[bytes, tuple[Array, Array]] | None = None
    ) -> tuple[Array, Array]:
        """``known`` keeps each part's scores of these windows, for the detectors that share the part."""
        wholes, steps, known = [], [], {} if known is None else known
        for content, scorer, mean, deviation in self._members:
            if content not in known:
                known[content] = in_chunks(scorer, values)
            whole, by_step = known[content]
            wholes.append((whole - mean) / deviation)
            steps.append((by_step - mean) / deviation)
        return self._combine(wholes, axis=0), self._combine(steps, axis=0)

    def judge(self, evidence: Evidence, course: Course, samples: Array) -> Judged:
        """A window's score belongs to the first fix at or after its end."""
        assert self.site
        windows = cut_windows(evidence, self.site, WINDOW_EVERY_S)
        end = windows.first + STEPS - 1
        source = np.searchsorted(evidence.kept, windows.source[end])
        source += evidence.fixes.ms[source] < windows.ms[end]
        followed = source <= evidence.fixes.last[windows.flights]
        raw = self.score_windows(windows[followed].values())[0]
        reason = "its last 10 minutes are unlike those of the training flights"
        return Judged(evidence.kept[source[followed]], raw, lambda chosen: [reason] * len(chosen))


def member_name(architecture: str) -> str:
    return TREES if architecture == FOREST else f"{architecture}.onnx"


def member_scorer(file: ModelFile, architecture: str) -> Scorer:
    if architecture == FOREST:
        return forest_scorer(file.members[TREES])
    return autoencoder_scorer(Graph(file, member_name(architecture)))
