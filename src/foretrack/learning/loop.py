"""The one training loop."""

import copy
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from foretrack.arrays import Array

Batch = dict[str, Tensor]
Examples = tuple[Mapping[str, Array], Mapping[str, Array]]
# Between two checks, so that a short budget is not spent on checking.
FEWEST_STEPS = 25


class Network(nn.Module):
    """Maps named inputs to named outputs, and says how wrong they are."""

    def losses(self, outputs: Batch, labels: Batch) -> Batch:
        """Named terms whose sum is minimised."""
        raise NotImplementedError

    def hidden_matrices(self) -> list[Tensor]:
        """The weights to train with Muon, which needs fewer examples than Adam. Adam trains the rest."""
        return []


@dataclass(frozen=True)
class Schedule:
    """Training ends after ``steps``, after ``budget_s``, or when ``patience`` checks in a row bring no gain.

    The learning rate falls to zero at whichever of the first two comes first. A run that stays within half
    of its budget never reads the clock for this, so it repeats exactly from its ``seed``.
    With ``plateau``, the rate does not fall with time, but halves after that many checks in a row without gain.
    ``optimiser`` is ``adam`` or ``rmsprop`` for all weights. By default, Muon takes the network's hidden matrices.
    """

    steps: int
    budget_s: float = math.inf
    learning_rate: float = 2e-3
    weight_decay: float = 0.05
    checks: int = 20
    patience: int = 6
    seed: int = 0
    plateau: int | None = None
    optimiser: str | None = None


@dataclass(frozen=True)
class Check:
    """The state of a run at one look at the held-out examples."""

    step: int
    seconds: float
    done: float
    training_loss: float
    held_out_loss: float
    terms: dict[str, float] = field(default_factory=dict)


@cache
def device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    # A GPU's short floats would blur an absolute position by a thousandth of the region's width.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device("cuda")


def mixed_precision(network: nn.Module) -> torch.autocast:
    """Half-width products while training, where the processor has them. They are up to four times as fast."""
    native = device().type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast("cpu", torch.bfloat16, enabled=network.training and native)


class Eager:
    """Runs a network as its exported graph would, for scoring it without the cost of an export."""

    def __init__(self, network: nn.Module, example: Mapping[str, Array]) -> None:
        self._network = copy.deepcopy(network).to(device()).eval()
        self.outputs = list(self(example))

    @torch.no_grad()
    def __call__(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        return {name: values.cpu().numpy() for name, values in self._network(tensors(inputs)).items()}


def fit(
    network: Network,
    draw: Callable[[np.random.Generator], Examples],
    held_out: Sequence[Examples],
    schedule: Schedule,
    report: Callable[[Check], None] = lambda _: None,
) -> list[Check]:
    """Train on batches from ``draw``. Leaves the network on the CPU with the weights that did best held out."""
    started = time.monotonic()
    rng = np.random.default_rng(schedule.seed)
    network.to(device()).train()
    # Moving the copy packs its recurrent weights into one block again, which a GPU needs.
    average = copy.deepcopy(network).to(device()).eval()
    weights, averaged = list(network.parameters()), list(average.parameters())
    optimisers = _optimisers(network, schedule)
    checks = [Check(0, 0, 0, math.nan, *_held_out_loss(average, held_out))]
    best_weights = copy.deepcopy(average.state_dict())
    step, done, recent, plateau_share, stalled = 0, 0.0, [], 1.0, 0
    while done < 1 and stalled < schedule.patience:
        step += 1
        for group in (group for optimiser in optimisers for group in optimiser.param_groups):
            group["lr"] = schedule.learning_rate * min(
                step / min(200, schedule.steps / 10), plateau_share if schedule.plateau else 2 * (1 - done), 1
            )
        inputs, labels = map(tensors, draw(rng))
        loss = torch.stack(list(network.losses(network(inputs), labels).values())).sum()
        network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        if nn.utils.clip_grad_norm_(weights, 1.0).isfinite():
            for optimiser in optimisers:
                optimiser.step()
            recent.append(loss.item())
        if step % 4 == 0:
            with torch.no_grad():
                for mean, weight in zip(averaged, weights, strict=True):
                    mean.lerp_(weight, min(1, max(100 / step, 0.004)))
        elapsed = time.monotonic() - started
        done = max(step / schedule.steps, 2 * elapsed / schedule.budget_s - 1)
        if done >= 1 or (
            done - checks[-1].done >= 1 / schedule.checks and step - checks[-1].step >= FEWEST_STEPS
        ):
            training_loss = sum(recent) / len(recent) if recent else math.nan
            checks.append(
                Check(step, elapsed, min(done, 1), training_loss, *_held_out_loss(average, held_out))
            )
            recent = []
            report(checks[-1])
            at_start, *earlier, now = (check.held_out_loss for check in checks)
            # A continued run gets worse before it gets better, so its start is no measure of progress.
            stalled = 0 if now < min(earlier, default=math.inf) else stalled + 1
            if not stalled and now < at_start:
                best_weights = copy.deepcopy(average.state_dict())
            if schedule.plateau and stalled and stalled % schedule.plateau == 0:
                plateau_share /= 2
    network.load_state_dict(best_weights)
    network.cpu().eval()
    return checks


def _optimisers(network: Network, schedule: Schedule) -> list[torch.optim.Optimizer]:
    hidden = network.hidden_matrices() if schedule.optimiser in (None, "muon") else []
    rest = [weight for weight in network.parameters() if all(weight is not other for other in hidden)]
    groups: list[dict[str, object]] = [
        {"params": [weight for weight in rest if weight.ndim > 1]},
        {"params": [weight for weight in rest if weight.ndim <= 1], "weight_decay": 0},
    ]
    if schedule.optimiser == "rmsprop":
        return [torch.optim.RMSprop(groups, weight_decay=schedule.weight_decay, foreach=True)]
    adam = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=schedule.weight_decay, fused=True)
    if not hidden:
        return [adam]
    return [
        adam,
        torch.optim.Muon(hidden, weight_decay=schedule.weight_decay, adjust_lr_fn="match_rms_adamw"),
    ]


def tensors(arrays: Mapping[str, Array]) -> Batch:
    return {name: torch.from_numpy(values).to(device()) for name, values in arrays.items()}


@torch.no_grad()
def _held_out_loss(network: Network, held_out: Sequence[Examples]) -> tuple[float, dict[str, float]]:
    losses = [network.losses(network(tensors(inputs)), tensors(labels)) for inputs, labels in held_out]
    terms = {name: float(np.mean([loss[name].item() for loss in losses])) for name in losses[0]}
    return sum(terms.values()), terms
