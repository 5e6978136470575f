"""Fitting SADAR's detectors to normal windows."""

from collections.abc import Callable, Mapping

import numpy as np
import orjson
import torch

from foretrack.anomaly.autoencoders import NETWORKS
from foretrack.anomaly.sadar import summaries
from foretrack.anomaly.windows import FEATURES, Windows
from foretrack.arrays import Array
from foretrack.learning.export import load_weights, to_onnx
from foretrack.learning.loop import Check, Schedule, fit

EPOCHS = 25
FEWEST_STEPS = 200
CHECKED_WINDOWS = 2048
TREES = 200


def fit_autoencoder(
    architecture: str,
    training: Windows,
    checking: Windows,
    budget_s: float,
    seed: int,
    start: bytes | None,
    settings: Mapping[str, float],
    optimiser: str | None,
    report: Callable[[Check], None],
) -> bytes:
    """Adam with weight decay, a plateau schedule and early stopping after seven checks, as in the paper."""
    torch.manual_seed(seed)
    network, values = NETWORKS[architecture](settings), training.values()
    settings, batch = network.settings, int(network.settings["batch"])
    if start:
        load_weights(network, start)
    else:
        network.fit_scaler(values.reshape(-1, len(FEATURES)))
    schedule = Schedule(
        steps=int(settings.get("steps", 0)) or max(EPOCHS * len(values) // batch, FEWEST_STEPS),
        budget_s=budget_s,
        learning_rate=settings["learning_rate"] / (4 if start else 1),
        weight_decay=settings["weight_decay"],
        checks=int(settings.get("checks", EPOCHS)),
        patience=7,
        seed=seed,
        plateau=2,
        optimiser=optimiser,
    )
    checked = {"windows": checking[:: len(checking) // CHECKED_WINDOWS + 1].values()}
    fit(
        network,
        lambda rng: ({"windows": values[rng.integers(len(values), size=batch)]}, {}),
        [(checked, {})],
        schedule,
        report,
    )
    return to_onnx(network, {"windows": values[[0, 0, 0]]})


def fit_forest(training: Windows, seed: int, trees: int = TREES) -> bytes:
    """An Isolation Forest as plain arrays, in the form that ``forest_scorer`` reads."""
    from sklearn.ensemble import IsolationForest

    forest = IsolationForest(n_estimators=trees, random_state=seed).fit(summaries(training.values()))
    grown = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in grown[:-1])])
    columns = []
    for root, tree in zip(roots, grown, strict=True):
        leaf, own = tree.children_left < 0, np.arange(tree.node_count)
        length = tree.compute_node_depths() - 1 + _search_length(tree.n_node_samples)
        columns.append(
            {
                "feature": np.maximum(tree.feature, 0),
                "threshold": tree.threshold,
                "left": root + np.where(leaf, own, tree.children_left),
                "right": root + np.where(leaf, own, tree.children_right),
                "length": length / max(float(_search_length(np.array(forest.max_samples_))), 1),
            }
        )
    table = {name: np.concatenate([tree[name] for tree in columns]) for name in columns[0]}
    whole = {**table, "roots": roots, "depth": max(tree.max_depth for tree in grown)}
    return orjson.dumps(whole, option=orjson.OPT_SERIALIZE_NUMPY)


def _search_length(count: Array) -> Array:
    """The mean length of a failed search in a binary tree of so many items."""
    many = 2 * (np.log(np.maximum(count - 1, 1)) + np.euler_gamma) - 2 * (count - 1) / count
    return np.where(count > 2, many, count - 1)
