"""The networks of Lars Bogner's paper: offset many-to-many, on absolute positions."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from foretrack import geo
from foretrack.arrays import Array
from foretrack.forecast.paths import KNOTS_S
from foretrack.forecast.recurrent_inputs import AIRCRAFT, CYCLES, steps_s
from foretrack.forecast.scene import Scene
from foretrack.forecast.spec import Spec
from foretrack.learning.loop import Batch, Network

# The paper's commonest types, countries and registrations; all others share one place in each group.
AIRCRAFT_KEPT = (100, 100, 50)
AIRCRAFT_VALUES = sum(AIRCRAFT_KEPT) + len(AIRCRAFT_KEPT)
AUTOENCODER_STEPS = 400
AIRLINE_LATENT = 4


def haversine_km(a: Tensor, b: Tensor) -> Tensor:
    """``2 R asin(sqrt(sin²(Δφ/2) + cos φ₁ cos φ₂ sin²(Δλ/2)))`` between points in degrees.

    The clamp keeps the gradient finite at zero distance, at antipodes, and for latitudes past the poles.
    """
    a, b = a.deg2rad(), b.deg2rad()
    half = ((a - b) / 2).sin().square()
    chord = half[..., 0] + a[..., 0].cos() * b[..., 0].cos() * half[..., 1]
    return 2 * geo.EARTH_RADIUS_KM * chord.clamp(1e-14, 1 - 1e-6).sqrt().asin()


class OffsetNetwork(Network):
    """All that the paper's networks share: scaling, input perceptrons, readout and loss.

    A subclass supplies ``sequence``. The first ``conditioning`` steps hold positions, and the ``predicted``
    steps that follow hold none.
    """

    like = "lstm"
    low: Tensor
    span: Tensor
    clock: Tensor
    to_knots: Tensor
    one_hot_start: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        options = spec.options
        self.width, self.depth, mlp = (int(options[name]) for name in ("width", "depth", "mlp_width"))
        self.features, self.dropout, self.alpha = 3 * mlp, options["dropout"], options["alpha"]
        self.register_buffer("low", torch.zeros(3))
        self.register_buffer("span", torch.ones(3))
        self._clock_unit_s = steps_s(spec)[1][-1]
        self.set_steps(*steps_s(spec))
        sizes = np.array(AIRCRAFT_KEPT) + 1
        self.register_buffer("one_hot_start", torch.tensor(np.cumsum(sizes) - sizes))
        self._aircraft_width, self._latent = int(options["aircraft_width"]), int(options["aircraft_latent"])
        self.encoder = _one_hidden_layer(AIRCRAFT_VALUES, self._aircraft_width, self._latent)
        self.encoder.requires_grad_(False)
        context = 8 + self._latent + 2 * len(CYCLES) * int(options["season"])
        if options["airline"]:
            self.airline = nn.Embedding(len(spec.vocabulary["airline"]) + 1, AIRLINE_LATENT)
            nn.init.normal_(self.airline.weight, std=0.05)
            context += AIRLINE_LATENT
        self.spatial, self.temporal, self.context = (
            _perceptron(features, mlp, int(options["mlp_depth"]), self.dropout)
            for features in (3, 1, context)
        )
        self.readout = nn.Linear(self.width, 3)

    def sequence(self, steps: Tensor) -> Tensor:
        """From (batch, conditioning + predicted, features) to (batch, predicted, width)."""
        raise NotImplementedError

    def set_steps(self, past_s: Array, future_s: Array) -> None:
        """A trained network may be given more or fewer steps than it learned from."""
        self.conditioning, self.predicted = len(past_s), len(future_s)
        clock = np.append(past_s, future_s)[:, None] / self._clock_unit_s
        times = np.append(0, future_s)
        shares = np.array([np.interp(KNOTS_S, times, one) for one in np.eye(len(times))]).T
        self.register_buffer("clock", torch.tensor(clock).float(), persistent=False)
        self.register_buffer("to_knots", torch.tensor(shares).float(), persistent=False)

    def adapt(self, scene: Scene, rows: Array) -> None:
        """Fit the min-max scaling and the aircraft autoencoder to the training rows."""
        rows = rows[:: len(rows) // 100_000 + 1]
        values = np.column_stack([*geo.to_degrees(scene.fixes.position[rows]), scene.fixes.altitude[rows]])
        self.low.copy_(torch.tensor(values.min(axis=0)))
        self.span.copy_(torch.tensor(np.maximum(np.ptp(values, axis=0), [0.01, 0.01, 100])))
        aircraft = torch.from_numpy(scene.codes(rows, AIRCRAFT))
        decoder = _one_hidden_layer(self._latent, self._aircraft_width, AIRCRAFT_VALUES)
        autoencoder = nn.Sequential(self.encoder, decoder).requires_grad_(True)
        optimiser = torch.optim.Adam(autoencoder.parameters(), 3e-3, weight_decay=1e-4)
        # Where all aircraft are alike, or unknown, there is nothing to tell apart.
        for _ in range(AUTOENCODER_STEPS if (aircraft != aircraft[0]).any() else 0):
            target = self.one_hot(aircraft[torch.randint(len(aircraft), (128,))])
            optimiser.zero_grad()
            loss = functional.binary_cross_entropy_with_logits(autoencoder(target), target, reduction="sum")
            (loss / len(target)).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
        self.encoder.requires_grad_(False).zero_grad()

    def one_hot(self, aircraft: Tensor) -> Tensor:
        kept = aircraft * (aircraft <= aircraft.new_tensor(AIRCRAFT_KEPT))
        places = torch.arange(AIRCRAFT_VALUES, device=aircraft.device)
        return ((kept + self.one_hot_start)[..., None] == places).float().sum(1)

    def _scaled(self, coordinates: Tensor) -> Tensor:
        return 2 * (coordinates - self.low) / self.span - 1

    def forward(self, inputs: Batch) -> Batch:
        history, known = inputs["history"], inputs["airports_known"]
        ends = (self._scaled(inputs["airports"]).asinh() * known[..., None]).flatten(1)
        context = [ends, known, self.encoder(self.one_hot(inputs["aircraft"])) / 4]
        if "season" in inputs:
            context.append(inputs["season"])
        if "airline" in inputs:
            context.append(self.airline(inputs["airline"]).flatten(1))
        # Positions are given while conditioning only. Time and context are given at every step.
        spatial = functional.pad(self.spatial(self._scaled(history)), (0, 0, 0, self.predicted))
        constant = self.context(torch.cat(context, 1))[:, None].expand_as(spatial)
        steps = torch.cat([spatial, self.temporal(self.clock).expand_as(spatial), constant], 2)
        coordinates = (self.readout(self.sequence(steps)) + 1) / 2 * self.span + self.low
        if self.training:
            return {"coordinates": coordinates}
        at_knots = self.to_knots @ torch.cat([history[:, -1:], coordinates], 1)
        return {"coordinates": coordinates, "path": _in_own_frame(at_knots, inputs["axes"])}

    def step_losses(self, outputs: Batch, labels: Batch) -> Batch:
        """The two terms at each predicted step, in km."""
        guess, truth = outputs["coordinates"], labels["coordinates"]
        return {
            "position": haversine_km(guess, truth),
            "altitude": self.alpha * (guess - truth)[..., 2].square(),
        }

    def losses(self, outputs: Batch, labels: Batch) -> Batch:
        weight = labels["weight"] / labels["weight"].sum().clamp(min=1)
        return {name: (term * weight).sum() for name, term in self.step_losses(outputs, labels).items()}


class RecurrentNetwork(OffsetNetwork):
    cell: type[nn.LSTM | nn.GRU | nn.RNN] = nn.LSTM

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        between_layers = self.dropout if self.depth > 1 else 0
        self.recurrent = self.cell(
            self.features, self.width, self.depth, batch_first=True, dropout=between_layers
        )

    def sequence(self, steps: Tensor) -> Tensor:
        hidden: Tensor = self.recurrent(steps)[0]
        return hidden[:, -self.predicted :]


class GatedNetwork(RecurrentNetwork):
    cell = nn.GRU


class PlainNetwork(RecurrentNetwork):
    cell = nn.RNN


def _one_hidden_layer(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


def _perceptron(features: int, width: int, hidden_layers: int, dropout: float) -> nn.Sequential:
    layers = [nn.Linear(features, width), nn.GELU()]
    for _ in range(hidden_layers):
        layers += [nn.Dropout(dropout), nn.Linear(width, width), nn.GELU()]
    return nn.Sequential(*layers)


def _in_own_frame(coordinates: Tensor, axes: Tensor) -> Tensor:
    phi, lam = (coordinates[..., axis] * (np.pi / 180) for axis in (0, 1))
    parts = torch.stack([phi.cos() * lam.cos(), phi.cos() * lam.sin(), phi.sin()], 2) @ axes
    km = geo.EARTH_RADIUS_KM * parts[..., :2] / parts[..., 2:].clamp(min=0.1)
    return torch.cat([km, coordinates[..., 2:] / 1000], 2)
