"""Foretrack's network: all horizons at once, as corrections to dead reckoning."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from foretrack.forecast.flow import MOVEMENT_FEATURES, MOVEMENTS
from foretrack.forecast.paths import COVERAGE, KNOTS_S, LONGEST_HORIZON_S
from foretrack.forecast.spec import CATEGORIES, Spec
from foretrack.forecast.traffic import LEADER_EXISTS, LEADER_FEATURES, LEADERS
from foretrack.learning.loop import Batch, Network, mixed_precision

OWN_FEATURES = 86
FORKS = 4
WAVES = 48
EMBEDDING = 8


class Dropout(nn.Module):
    """Reuses a few masks across the batch, which is far cheaper than drawing one for every example."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.share:
            return values
        masks = (torch.rand(32, values.shape[1], device=values.device) >= self.share) / (1 - self.share)
        return values * masks.to(values.dtype).repeat(len(values) // 32 + 1, 1)[: len(values)]


class Attend(nn.Module):
    """Pools other flights into a few weighted means, chosen by what this aircraft is doing."""

    def __init__(self, features: int, flights: int, query: int, width: int, heads: int) -> None:
        super().__init__()
        self.embed = nn.Linear(features, width)
        self.query = nn.Linear(query, width)
        self.slot = nn.Parameter(torch.randn(flights, width) * 0.1)
        self.mix = nn.Linear(width, width)
        self.score = nn.Linear(width, heads)
        self.features = heads * (width + features)

    def forward(self, flights: Tensor, query: Tensor, present: Tensor) -> Tensor:
        hidden = self.mix((self.embed(flights) + self.slot + self.query(query)[:, None]).relu()).relu()
        # Weights may sum to less than one, so the result also tells how many flights there were.
        weight = self.score(hidden).float().clamp(max=10).exp() * present[..., None]
        weight = (weight / (1 + weight.sum(1, keepdim=True))).transpose(1, 2)
        return torch.cat([(weight @ hidden).flatten(1), (weight @ flights).flatten(1)], 1)


class ForecastNetwork(Network):
    seconds: Tensor
    reach: Tensor
    typical: Tensor
    waves: Tensor

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        width, depth = int(spec.options["width"]), int(spec.options["depth"])
        self.drop = Dropout(spec.options["dropout"])
        self.radius_km = spec.site.radius_km if spec.site else None
        seconds = torch.from_numpy(KNOTS_S)
        self.register_buffer("seconds", seconds)
        # How large a correction tends to be, and how large an error: km ahead, km right, 1,000 ft.
        reach_km = 0.06 * seconds**2 / (seconds + 200) + 0.003 * seconds
        self.register_buffer("reach", torch.stack([reach_km, reach_km, 8 * (seconds / 400).tanh()], 1))
        self.register_buffer(
            "typical", torch.stack([0.15 + 0.011 * seconds, 0.15 + (seconds / 700).tanh()], 1)
        )
        self.embeddings = nn.ModuleList(
            nn.Embedding(len(spec.vocabulary[name]) + 1, EMBEDDING) for name in CATEGORIES
        )
        for table in self.embeddings.parameters():
            nn.init.normal_(table, std=0.05)
        features = OWN_FEATURES + EMBEDDING * len(CATEGORIES)
        if self.radius_km:
            finest = spec.options["finest_km"]
            wavelength = torch.logspace(math.log10(finest), math.log10(3 * self.radius_km), WAVES)
            angle = torch.arange(WAVES) * math.pi * (3 - math.sqrt(5))
            self.register_buffer("waves", torch.stack([angle.cos(), angle.sin()]) * 2 * math.pi / wavelength)
            features += 2 * WAVES + 4
        self.own = nn.Linear(features, width)
        self.query = nn.Linear(width, 48)
        self.leaders = Attend(LEADER_FEATURES, LEADERS, 48, 48, 2)
        pooled = self.leaders.features
        if self.radius_km:
            self.movements = Attend(MOVEMENT_FEATURES, MOVEMENTS, 48, 32, 3)
            pooled += self.movements.features
        self.traffic = nn.Linear(pooled, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, width),
                nn.Sequential(nn.GELU(), self.drop),
                nn.Linear(width, width),
            )
            for _ in range(depth)
        )
        self.norm = nn.LayerNorm(width)
        knots = len(KNOTS_S)
        self.path = nn.Linear(width, knots * 3)
        self.landing = nn.Linear(width, 2)
        self.doubt = nn.Sequential(nn.Linear(width, 96), nn.GELU())
        self.spread = nn.Linear(96, knots * 3)
        self.forks = nn.Linear(96, FORKS * (knots * 3 + 1))
        if self.radius_km:
            self.target = nn.Linear(width, knots * 4)
            nn.init.normal_(self.target.weight, std=0.003)
        for start_at_physics in (*self.path.parameters(), *self.spread.parameters()):
            nn.init.zeros_(start_at_physics)

    def hidden_matrices(self) -> list[Tensor]:
        layers = [self.own, self.query, self.traffic, self.blocks, self.leaders.embed, self.leaders.mix]
        return [weight for layer in layers for weight in layer.parameters() if weight.ndim == 2]

    def forward(self, inputs: Batch) -> Batch:
        with mixed_precision(self):
            hidden = self._encode(inputs)
            doubt = self.doubt(hidden)
            forks, spread = self.forks(doubt).float(), self.spread(doubt).float()
        straight, level = inputs["straight"], torch.zeros_like(inputs["straight"])
        path = torch.stack([straight, level, level + inputs["altitude"][:, None]], 2)
        path = path + self.path(hidden).unflatten(1, (-1, 3)) * self.reach
        if self.radius_km:
            path = self._drawn_to_site(path, hidden, inputs["place"])
        landing = self.landing(hidden)
        return {
            "path": path,
            "spread": spread.unflatten(1, (-1, 3)).clamp(-6, 6).exp() * self.typical[:, [0, 1, 1]],
            "landing_chance": landing[:, 0],
            "landing_s": 600 * functional.softplus(landing[:, 1] + 1),
            "fork_offsets": forks[:, FORKS:].unflatten(1, (FORKS, -1, 3)) * self.reach,
            "fork_scores": forks[:, :FORKS],
        }

    def _encode(self, inputs: Batch) -> Tensor:
        categories = [table(inputs["categories"][:, i]) for i, table in enumerate(self.embeddings)]
        parts = [inputs["own"], self.drop(torch.cat(categories, 1))]
        if self.radius_km:
            place = inputs["place"]
            phase = place[:, :1] * self.waves[0] + place[:, 1:2] * self.waves[1]
            # A hidden place has no heading either.
            placed = place[:, 2:].square().sum(1, keepdim=True)
            parts += [phase.sin(), phase.cos() * placed, 2 * place[:, :2] / self.radius_km, 2 * place[:, 2:]]
        hidden = self.own(torch.cat(parts, 1))
        query = self.query(hidden.relu())
        pooled = [self.leaders(inputs["leaders"], query, inputs["leaders"][..., LEADER_EXISTS])]
        if self.radius_km:
            pooled.append(self.movements(inputs["movements"], query, inputs["movements"][..., 0]))
        hidden = hidden.float() + self.traffic(self.drop(torch.cat(pooled, 1)))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        normed: Tensor = self.norm(hidden)
        return normed

    def _drawn_to_site(self, path: Tensor, hidden: Tensor, place: Tensor) -> Tensor:
        """Blend in points fixed to the site. Approaches end on a runway wherever they begin."""
        target = self.target(hidden).unflatten(1, (-1, 4))
        east, north = (target[..., axis] * 30 - place[:, axis, None] for axis in (0, 1))
        sine, cosine = place[:, 2:3], place[:, 3:4]
        fixed = torch.stack(
            [east * sine + north * cosine, east * cosine - north * sine, target[..., 2] * 4], 2
        )
        # The pull starts near nothing, and cannot move an aircraft that is out of reach of the site.
        far = (place[:, :2].square().sum(1, keepdim=True).sqrt() / (0.2 * self.seconds + 10)).clamp(max=20)
        pull = (4 * target[..., 3] - 1 - 3 * far).sigmoid() * (self.seconds / 100).tanh()
        pull = pull * (sine.square() + cosine.square())
        return path + torch.mul(pull[..., None], fixed - path)

    def losses(self, outputs: Batch, labels: Batch) -> Batch:
        """Distances rather than squares, so the best guess is the median, which has the least mean error."""
        weight = labels["weight"] / labels["weight"].sum().clamp(min=1)
        miss = labels["path"] - outputs["path"]
        km, height = _length(miss), miss[..., 2]
        spread, tail = outputs["spread"], (1 + COVERAGE) / 2
        bands = _pinball(km.detach() - spread[..., 0], COVERAGE) / self.typical[:, 0]
        for sign, side in ((-1, 1), (1, 2)):
            bands = (
                bands + _pinball(sign * height.detach() - spread[..., side], tail) / self.typical[:, 1] / 2
            )

        # Only the nearest fork learns from each flight, so the forks spread over the futures.
        fork_miss = miss.detach()[:, None] - outputs["fork_offsets"]
        fork_error = (
            _length(fork_miss) / self.typical[:, 0] + 0.2 * fork_miss[..., 2].abs() / self.typical[:, 1]
        )
        least, nearest = (fork_error * weight[:, None]).sum(2).min(1)

        known, lands = labels["landing_known"], labels["landing_s"] <= LONGEST_HORIZON_S
        timed = known * labels["landing_s"].isfinite()
        late = (outputs["landing_s"] - labels["landing_s"].nan_to_num(posinf=0)).abs()
        wrong = functional.binary_cross_entropy_with_logits(outputs["landing_chance"], lands.float(), known)
        return {
            "position": (km / self.typical[:, 0] * weight).sum(),
            "altitude": 0.4 * (height.abs() / self.typical[:, 1] * weight).sum(),
            "bands": 0.3 * (bands * weight).sum(),
            "forks": 0.15 * least.sum() + 0.02 * functional.cross_entropy(outputs["fork_scores"], nearest),
            "landing": (late * timed).mean() / 300 + 0.1 * wrong,
        }


def _length(miss: Tensor) -> Tensor:
    return (miss[..., 0].square() + miss[..., 1].square() + 1e-6).sqrt()


def _pinball(excess: Tensor, quantile: float) -> Tensor:
    return torch.maximum(quantile * excess, (quantile - 1) * excess)
