"""The detector's network: a mixture of logistic distributions for the answer to each question."""

import math
from collections.abc import Iterable
from functools import reduce
from typing import cast

import torch
from torch import Tensor, nn

from foretrack.anomaly.questions import QUESTIONS, TOLD
from foretrack.learning.loop import Batch, Network, mixed_precision

WAVES = 40
FINEST_SHARE = 1 / 25
TRUNK = 128
PLACE = 48
HEAD = 64
MODES = 4
NARROWEST = 0.015


class UsualNetwork(Network):
    """One trunk learns the map, and a small head for each group of questions reads it."""

    waves: Tensor

    def __init__(self, radius_km: float | None) -> None:
        super().__init__()
        self.radius_km = radius_km
        if radius_km:
            wavelength = radius_km * torch.logspace(math.log10(FINEST_SHARE), math.log10(2), WAVES)
            angle = torch.arange(WAVES) * math.pi * (3 - math.sqrt(5))
            self.register_buffer("waves", torch.stack([angle.cos(), angle.sin()]) * 2 * math.pi / wavelength)
            self.trunk = nn.Sequential(
                *(nn.Linear(2 * WAVES + 5, TRUNK), nn.ReLU(), nn.Linear(TRUNK, TRUNK), nn.ReLU()),
                nn.Linear(TRUNK, PLACE),
            )
        self.heads = nn.ModuleList(
            nn.Sequential(
                nn.Linear(TOLD + (PLACE if radius_km else 0), HEAD),
                nn.ReLU(),
                nn.Linear(HEAD, HEAD),
                nn.ReLU(),
            )
            for _ in QUESTIONS
        )
        self.readouts = nn.ModuleList(nn.Linear(HEAD, 3 * MODES * 3) for _ in QUESTIONS)

    def _map(self, place: Tensor) -> list[Tensor]:
        if not self.radius_km:
            return []
        phase, share = place[:, :2] @ self.waves, place[:, :2] / self.radius_km
        distance = (share.square().sum(1, keepdim=True) + 1e-4).log() / 2 + 1.5
        features = torch.cat([phase.sin(), phase.cos(), 4 * share, 3 * place[:, 2:], 2 * distance], 1)
        with mixed_precision(self):
            return [self.trunk(features).float()]

    def forward(self, inputs: Batch) -> Batch:
        """Samples run along the last axis, and sums are written out, since both make the exported graph faster."""
        place = self._map(inputs["place"])
        with mixed_precision(self):
            hidden = [head(torch.cat([inputs["told"][:, i], *place], 1)) for i, head in enumerate(self.heads)]
        raw = torch.stack(
            [
                torch.addmm(readout.bias[:, None], readout.weight, one.float().T)
                for readout, one in zip(cast(Iterable[nn.Linear], self.readouts), hidden, strict=True)
            ]
        )
        # Each is shaped (groups, modes, questions, samples).
        odds, centre, width = torch.unflatten(raw, 1, (3, MODES, 3)).unbind(1)
        weight, centre = odds.clamp(-20, 20).exp(), 2 * centre
        weight = weight / _over_modes(weight)
        sharpness = 1 / (NARROWEST + (width.clamp(max=4) - 1).exp())
        tail = (
            (-(inputs["answers"].permute(1, 2, 0)[:, None] - centre).abs() * sharpness).clamp(min=-60).exp()
        )
        density = _over_modes(weight * sharpness * tail / (1 + tail).square())
        # Sharpened weights pick the likeliest mode, where a plain mean would fall between two.
        favoured = weight.square().square()
        usual = _over_modes(favoured * centre) / _over_modes(favoured)
        return {"unlikely": -density.log().flatten(0, 2).T, "usual": usual.flatten(0, 2).T}

    def losses(self, outputs: Batch, labels: Batch) -> Batch:
        return {"likelihood": outputs["unlikely"].clamp(max=30).mean()}


def _over_modes(values: Tensor) -> Tensor:
    return reduce(torch.add, torch.split(values, 1, 1))
