"""SADAR's autoencoders. Each rebuilds a window through a few numbers, and its error is the score."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from foretrack.anomaly.windows import FEATURES, STEPS
from foretrack.arrays import Array
from foretrack.learning.loop import Batch, Network, mixed_precision

HEADS = 4


class Autoencoder(Network):
    """The scaler is part of the network, so the exported graph takes windows in metres."""

    defaults: ClassVar[dict[str, float]] = {
        "width": 64,
        "latent": 16,
        "batch": 128,
        "learning_rate": 3e-3,
        "weight_decay": 0.01,
    }
    mean: Tensor
    deviation: Tensor

    def __init__(self, settings: Mapping[str, float] | None = None) -> None:
        super().__init__()
        self.settings = self.defaults | dict(settings or {})
        self.width, self.latent = int(self.settings["width"]), int(self.settings["latent"])
        self.register_buffer("mean", torch.zeros(len(FEATURES)))
        self.register_buffer("deviation", torch.ones(len(FEATURES)))

    def fit_scaler(self, steps: Array) -> None:
        self.mean.copy_(torch.tensor(steps.mean(axis=0, dtype=float)))
        self.deviation.copy_(torch.tensor(steps.std(axis=0, dtype=float)).clamp(min=1e-2))

    def rebuild(self, scaled: Tensor) -> tuple[Tensor, Batch]:
        """The rebuilt window, and any further terms of the loss."""
        raise NotImplementedError

    def forward(self, inputs: Batch) -> Batch:
        scaled = (inputs["windows"] - self.mean) / self.deviation
        with mixed_precision(self):
            rebuilt, terms = self.rebuild(scaled)
        return {"errors": (rebuilt.float() - scaled).square().mean(2), **terms}

    def losses(self, outputs: Batch, labels: Batch) -> Batch:
        return {name: values.mean() for name, values in outputs.items()}


class Recurrent(Autoencoder):
    defaults = Autoencoder.defaults | {"depth": 1, "dropout": 0}
    numbers_per_latent = 1

    def __init__(self, settings: Mapping[str, float] | None = None) -> None:
        super().__init__(settings)
        depth = int(self.settings["depth"])
        between_layers = self.settings["dropout"] if depth > 1 else 0
        self.encoder = nn.LSTM(len(FEATURES), self.width, depth, batch_first=True, dropout=between_layers)
        self.narrow = nn.Linear(self.width, self.numbers_per_latent * self.latent)
        self.decoder = nn.LSTM(self.latent, self.width, depth, batch_first=True, dropout=between_layers)
        self.readout = nn.Linear(self.width, len(FEATURES))

    def encode(self, scaled: Tensor) -> Tensor:
        latent: Tensor = self.narrow(self.encoder(scaled)[0][:, -1])
        return latent

    def decode(self, latent: Tensor) -> Tensor:
        rebuilt: Tensor = self.readout(self.decoder(latent[:, None].repeat(1, STEPS, 1))[0])
        return rebuilt

    def rebuild(self, scaled: Tensor) -> tuple[Tensor, Batch]:
        return self.decode(self.encode(scaled)), {}


class Variational(Recurrent):
    """Samples the latent while training, and uses its mean when scoring."""

    defaults = Recurrent.defaults | {"beta": 0.0001193}
    numbers_per_latent = 2

    def rebuild(self, scaled: Tensor) -> tuple[Tensor, Batch]:
        encoded = self.encode(scaled).float()
        mean, log_variance = encoded[:, : self.latent], encoded[:, self.latent :]
        latent = mean + (log_variance / 2).exp() * torch.randn_like(mean) if self.training else mean
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum(1) / 2
        return self.decode(latent), {"divergence": self.settings["beta"] * divergence}


class Transformer(Autoencoder):
    # Each window costs it six times what it costs the others, so small batches give it enough steps.
    defaults = Autoencoder.defaults | {"batch": 32, "depth": 2, "dropout": 0}
    clock: Tensor

    def __init__(self, settings: Mapping[str, float] | None = None) -> None:
        super().__init__(settings)
        width, depth, dropout = self.width, int(self.settings["depth"]), self.settings["dropout"]
        angle = torch.arange(STEPS)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
        self.register_buffer("clock", torch.stack([angle.sin(), angle.cos()], 2).flatten(1))
        self.embed, self.narrow = nn.Linear(len(FEATURES), width), nn.Linear(width, self.latent)
        self.widen, self.readout = nn.Linear(self.latent, width), nn.Linear(width, len(FEATURES))
        self.encoder, self.decoder = (
            nn.Sequential(
                *(
                    nn.TransformerEncoderLayer(width, HEADS, 2 * width, dropout, batch_first=True)
                    for _ in range(depth)
                )
            )
            for _ in range(2)
        )

    def rebuild(self, scaled: Tensor) -> tuple[Tensor, Batch]:
        # On a CPU, the fused kernel is slower than plain products for heads this small.
        with sdpa_kernel(SDPBackend.MATH):
            latent = self.narrow(self.encoder(self.embed(scaled) + self.clock).mean(1))
            return self.readout(self.decoder(self.widen(latent)[:, None] + self.clock)), {}


class Convolutional(Autoencoder):
    """The bounded-capacity network that SADAR proposes: two halvings in time, and back."""

    def __init__(self, settings: Mapping[str, float] | None = None) -> None:
        super().__init__(settings)
        width, latent, half, short = self.width, self.latent, self.width // 2, STEPS // 4
        self.layers = nn.Sequential(
            *(nn.Conv1d(len(FEATURES), half, 5, 2, 2), nn.ReLU(), nn.Conv1d(half, width, 5, 2, 2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(width * short, latent), nn.Linear(latent, width * short), nn.ReLU()),
            *(nn.Unflatten(1, (width, short)), nn.ConvTranspose1d(width, half, 4, 2, 1), nn.ReLU()),
            nn.ConvTranspose1d(half, len(FEATURES), 4, 2, 1),
        )

    def rebuild(self, scaled: Tensor) -> tuple[Tensor, Batch]:
        return self.layers(scaled.transpose(1, 2)).transpose(1, 2), {}


NETWORKS: dict[str, type[Autoencoder]] = {
    "lstm": Recurrent,
    "transformer": Transformer,
    "vae-lstm": Variational,
    "convolutional": Convolutional,
}
