"""The network of Lars Bogner's paper, as a baseline: an LSTM, offset many-to-many, on absolute positions."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from foretrack import geo
from foretrack.arrays import Array
from foretrack.forecast.paths import KNOTS_S
from foretrack.forecast.recurrent_inputs import AIRCRAFT, steps_s
from foretrack.forecast.scene import Scene
from foretrack.forecast.spec import Spec
from foretrack.learning.loop import Batch, Network

# The paper's commonest types, countries and registrations; all others share one place in each group.
AIRCRAFT_KEPT = (100, 100, 50)
AIRCRAFT_LATENT = 4


def haversine_km(a: Tensor, b: Tensor) -> Tensor:
    """``2 R asin(sqrt(sin²(Δφ/2) + cos φ₁ cos φ₂ sin²(Δλ/2)))`` between points in degrees.

    The clamp keeps the gradient finite at zero distance, at antipodes, and for latitudes past the poles.
    """
    a, b = a.deg2rad(), b.deg2rad()
    half = ((a - b) / 2).sin().square()
    chord = half[..., 0] + a[..., 0].cos() * b[..., 0].cos() * half[..., 1]
    return 2 * geo.EARTH_RADIUS_KM * chord.clamp(1e-14, 1 - 1e-6).sqrt().asin()


class RecurrentNetwork(Network):
    low: Tensor
    span: Tensor
    clock: Tensor
    to_knots: Tensor
    one_hot_start: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        mlp, width, depth = (int(spec.options[name]) for name in ("mlp_width", "width", "depth"))
        self.alpha = spec.options["alpha"]
        past, future = steps_s(spec)
        self.predicted = len(future)
        self.register_buffer("low", torch.zeros(3))
        self.register_buffer("span", torch.ones(3))
        self.register_buffer("clock", torch.tensor(np.append(past, future) / future[-1]).float()[:, None])
        times = np.append(0, future)
        shares = [np.interp(KNOTS_S, times, one) for one in np.eye(len(times))]
        self.register_buffer("to_knots", torch.tensor(np.array(shares).T).float())
        sizes = np.array(AIRCRAFT_KEPT) + 1
        self.register_buffer("one_hot_start", torch.tensor(np.cumsum(sizes) - sizes))
        self.aircraft_values = int(sizes.sum())
        self.encoder = nn.Sequential(
            nn.Linear(self.aircraft_values, 128), nn.GELU(), nn.Linear(128, AIRCRAFT_LATENT)
        )
        self.encoder.requires_grad_(False)
        self.spatial, self.temporal, self.context = (
            nn.Sequential(nn.Linear(features, mlp), nn.GELU()) for features in (3, 1, 8 + AIRCRAFT_LATENT)
        )
        self.recurrent = nn.LSTM(3 * mlp, width, depth, batch_first=True)
        self.readout = nn.Linear(width, 3)

    def adapt(self, scene: Scene, rows: Array) -> None:
        """Fit the min-max scaling and the aircraft autoencoder to the training rows."""
        rows = rows[:: len(rows) // 100_000 + 1]
        values = np.column_stack([*geo.to_degrees(scene.fixes.position[rows]), scene.fixes.altitude[rows]])
        self.low.copy_(torch.tensor(values.min(axis=0)))
        self.span.copy_(torch.tensor(np.maximum(np.ptp(values, axis=0), [0.01, 0.01, 100])))
        aircraft = torch.from_numpy(scene.codes(rows, AIRCRAFT))
        decoder = nn.Sequential(
            nn.Linear(AIRCRAFT_LATENT, 128), nn.GELU(), nn.Linear(128, self.aircraft_values)
        )
        autoencoder = nn.Sequential(self.encoder, decoder).requires_grad_(True)
        optimiser = torch.optim.Adam(autoencoder.parameters(), 3e-3, weight_decay=1e-4)
        for _ in range(400):
            target = self._one_hot(aircraft[torch.randint(len(aircraft), (128,))])
            optimiser.zero_grad()
            loss = functional.binary_cross_entropy_with_logits(autoencoder(target), target, reduction="sum")
            (loss / len(target)).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
        self.encoder.requires_grad_(False).zero_grad()

    def _one_hot(self, aircraft: Tensor) -> Tensor:
        kept = aircraft * (aircraft <= aircraft.new_tensor(AIRCRAFT_KEPT))
        places = torch.arange(self.aircraft_values, device=aircraft.device)
        return ((kept + self.one_hot_start)[..., None] == places).float().sum(1)

    def _scaled(self, coordinates: Tensor) -> Tensor:
        return 2 * (coordinates - self.low) / self.span - 1

    def forward(self, inputs: Batch) -> Batch:
        history, known = inputs["history"], inputs["airports_known"]
        ends = (self._scaled(inputs["airports"]).asinh() * known[..., None]).flatten(1)
        aircraft = self.encoder(self._one_hot(inputs["aircraft"])) / 4
        # Positions are given while conditioning only. Time and context are given at every step.
        spatial = functional.pad(self.spatial(self._scaled(history)), (0, 0, 0, self.predicted))
        context = self.context(torch.cat([ends, known, aircraft], 1))[:, None].expand_as(spatial)
        steps = torch.cat([spatial, self.temporal(self.clock).expand_as(spatial), context], 2)
        hidden = self.recurrent(steps)[0][:, -self.predicted :]
        coordinates = (self.readout(hidden) + 1) / 2 * self.span + self.low
        if self.training:
            return {"coordinates": coordinates}
        at_knots = self.to_knots @ torch.cat([history[:, -1:], coordinates], 1)
        return {"coordinates": coordinates, "path": _in_own_frame(at_knots, inputs["axes"])}

    def losses(self, outputs: Batch, labels: Batch) -> Batch:
        weight = labels["weight"] / labels["weight"].sum().clamp(min=1)
        guess, truth = outputs["coordinates"], labels["coordinates"]
        return {
            "position": (haversine_km(guess, truth) * weight).sum(),
            "altitude": self.alpha * ((guess - truth)[..., 2].square() * weight).sum(),
        }


def _in_own_frame(coordinates: Tensor, axes: Tensor) -> Tensor:
    phi, lam = (coordinates[..., axis] * (np.pi / 180) for axis in (0, 1))
    parts = torch.stack([phi.cos() * lam.cos(), phi.cos() * lam.sin(), phi.sin()], 2) @ axes
    km = geo.EARTH_RADIUS_KM * parts[..., :2] / parts[..., 2:].clamp(min=0.1)
    return torch.cat([km, coordinates[..., 2:] / 1000], 2)
