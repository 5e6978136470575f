"""SADAR's autoencoders. Each rebuilds a window through 16 numbers, and its error is the score."""

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from foretrack.anomaly.windows import FEATURES, STEPS
from foretrack.arrays import Array
from foretrack.learning.loop import Batch, Network, mixed_precision

WIDTH = 64
LATENT = 16
BETA = 0.0001193


class Autoencoder(Network):
    """The scaler is part of the network, so the exported graph takes windows in metres."""

    batch = 128
    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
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
    def __init__(self, encoded: int = LATENT) -> None:
        super().__init__()
        self.encoder = nn.LSTM(len(FEATURES), WIDTH, batch_first=True)
        self.narrow = nn.Linear(WIDTH, encoded)
        self.decoder = nn.LSTM(LATENT, WIDTH, batch_first=True)
        self.readout = nn.Linear(WIDTH, len(FEATURES))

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

    def __init__(self) -> None:
        super().__init__(2 * LATENT)

    def rebuild(self, scaled: Tensor) -> tuple[Tensor, Batch]:
        encoded = self.encode(scaled).float()
        mean, log_variance = encoded[:, :LATENT], encoded[:, LATENT:]
        latent = mean + (log_variance / 2).exp() * torch.randn_like(mean) if self.training else mean
        divergence = (mean.square() + log_variance.exp() - 1 - log_variance).sum(1) / 2
        return self.decode(latent), {"divergence": BETA * divergence}


class Transformer(Autoencoder):
    # Each window costs it six times what it costs the others, so small batches give it enough steps.
    batch = 32
    clock: Tensor

    def __init__(self) -> None:
        super().__init__()
        angle = torch.arange(STEPS)[:, None] / 10_000 ** (torch.arange(0, WIDTH, 2) / WIDTH)
        self.register_buffer("clock", torch.stack([angle.sin(), angle.cos()], 2).flatten(1))
        self.embed, self.narrow = nn.Linear(len(FEATURES), WIDTH), nn.Linear(WIDTH, LATENT)
        self.widen, self.readout = nn.Linear(LATENT, WIDTH), nn.Linear(WIDTH, len(FEATURES))
        self.encoder, self.decoder = (
            nn.Sequential(
                *(nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, 0, batch_first=True) for _ in range(2))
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

    def __init__(self) -> None:
        super().__init__()
        half, short = WIDTH // 2, STEPS // 4
        self.layers = nn.Sequential(
            *(nn.Conv1d(len(FEATURES), half, 5, 2, 2), nn.ReLU(), nn.Conv1d(half, WIDTH, 5, 2, 2), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(WIDTH * short, LATENT), nn.Linear(LATENT, WIDTH * short), nn.ReLU()),
            *(nn.Unflatten(1, (WIDTH, short)), nn.ConvTranspose1d(WIDTH, half, 4, 2, 1), nn.ReLU()),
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
