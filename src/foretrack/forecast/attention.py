"""The two networks that Bogner's paper proposes as future work. They keep its inputs and its loss."""

import torch
from torch import Tensor, nn

from foretrack.forecast.recurrent import OffsetNetwork, RecurrentNetwork
from foretrack.forecast.spec import Spec

# Periods, in steps, of the waves that tell a transformer the order of its steps.
_PERIODS = (4, 8, 16, 32, 64, 128, 512, 2048)


class Attention(nn.Module):
    """Scaled dot-product attention in plain products, which export with a free batch size."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.size = heads, max(width // heads, 1)
        self.query, self.key, self.value = (nn.Linear(width, heads * self.size) for _ in range(3))
        self.mix = nn.Linear(heads * self.size, width)

    def forward(self, asking: Tensor, answering: Tensor) -> Tensor:
        query, key, value = (
            projected.unflatten(2, (self.heads, self.size)).transpose(1, 2)
            for projected in (self.query(asking), self.key(answering), self.value(answering))
        )
        weights = (query @ key.transpose(2, 3) / self.size**0.5).softmax(3)
        mixed: Tensor = self.mix((weights @ value).transpose(1, 2).flatten(2))
        return mixed


class AttentionNetwork(RecurrentNetwork):
    """An LSTM whose predicted steps also look back at its states while conditioning."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.attention = Attention(self.width, int(spec.options["heads"]))

    def sequence(self, steps: Tensor) -> Tensor:
        hidden = self.recurrent(steps)[0]
        past, future = hidden[:, : self.conditioning], hidden[:, self.conditioning :]
        attended: Tensor = future + self.attention(future, past)
        return attended


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.norm, self.attention, self.drop = (
            nn.LayerNorm(width),
            Attention(width, heads),
            nn.Dropout(dropout),
        )
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            nn.Linear(2 * width, width),
            self.drop,
        )

    def forward(self, hidden: Tensor, conditioning: int) -> Tensor:
        normed = self.norm(hidden)
        hidden = hidden + self.drop(self.attention(normed, normed[:, :conditioning]))
        mixed: Tensor = hidden + self.perceptron(hidden)
        return mixed


class TransformerNetwork(OffsetNetwork):
    """Every step attends to the conditioning steps only, so a longer horizon changes no earlier step."""

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.embed, self.order = (
            nn.Linear(self.features, self.width),
            nn.Linear(2 * len(_PERIODS), self.width),
        )
        heads = int(spec.options["heads"])
        self.layers = nn.ModuleList(_Layer(self.width, heads, self.dropout) for _ in range(self.depth))

    def sequence(self, steps: Tensor) -> Tensor:
        place = torch.arange(1 - self.conditioning, self.predicted + 1, device=steps.device).float()
        angle = 2 * torch.pi * place[:, None] / steps.new_tensor(_PERIODS)
        hidden: Tensor = self.embed(steps) + self.order(torch.cat([angle.sin(), angle.cos()], 1))
        for layer in self.layers:
            hidden = layer(hidden, self.conditioning)
        return hidden[:, self.conditioning :]
