"""The three networks: Maastricht's, ours for a filed plan, and ours for the time before filing."""

from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from foretrack.learning.loop import Batch, Network, mixed_precision
from foretrack.routes import analogues, stations

ALTERNATIVES = 3
CLOSE_NM = 6


def distances(points: Tensor, lines: Tensor) -> Tensor:
    """From each of the ``points`` to the nearest place on the polyline ``lines``, batch by batch."""
    start, leg = lines[..., :-1, :], lines.diff(dim=-2)
    squared = leg.square().sum(-1, keepdim=True) + 1e-4
    with torch.no_grad():  # Only the nearest leg needs a gradient.
        half = squared.sqrt().transpose(-1, -2) / 2
        middle, unit = start + leg / 2, leg / squared.sqrt()
        normal = torch.stack([-unit[..., 1], unit[..., 0]], -1)
        along, across = (points @ axis.mT - (middle * axis).sum(-1)[..., None, :] for axis in (unit, normal))
        nearest = (along.abs_().sub_(half).relu_().square_().add_(across.square_())).min(-1).indices
    start, leg, squared = (each.take_along_dim(nearest[..., None], -2) for each in (start, leg, squared))
    share = (((points - start) * leg).sum(-1, keepdim=True) / squared).clamp(0, 1)
    return ((points - start - share * leg).square().sum(-1) + 0.01).sqrt()


def lateral_cost(routes: Tensor, labels: Batch) -> Tensor:
    """For each route: its mean distance from the flown track, both ways, and a step where it strays past 6 NM.

    The way back, from route to track, keeps a route from covering several guesses with a zigzag.
    """
    flown, seen = labels["flown"][:, None].expand(-1, routes.shape[1], -1, -1), labels["seen"][:, None]
    off = distances(flown, routes) * seen
    mean = off.sum(-1) / seen.sum(-1)
    back = distances(routes, flown).mean(-1)
    strays = torch.sigmoid(3 * torch.log(off.amax(-1) / CLOSE_NM))
    return 10 * torch.log1p((mean + 0.25 * back) / 10) + 1.5 * strays


def _length(lines: Tensor) -> Tensor:
    return (lines.diff(dim=-2).square().sum(-1) + 1e-4).sqrt().sum(-1)


def _perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.SiLU())]
    return nn.Sequential(*layers[:-1])


def _matrices(network: nn.Module, *but: str) -> list[Tensor]:
    layers = (each for name, each in network.named_modules() if not {*name.split(".")} & {*but})
    return [each.weight for each in layers if isinstance(each, nn.Linear)]


def _embedding(count: int, width: int) -> nn.Embedding:
    table = nn.Embedding(count, width)
    nn.init.normal_(table.weight, std=0.05)
    return table


class Maastricht(Network):
    """Three hidden layers of 170 units, and eight outputs for four points."""

    TOKENS: ClassVar[dict[str, int]] = {"flight_tokens": 512}
    WIDTH = 170

    def __init__(self) -> None:
        super().__init__()
        self.numbers = nn.Linear(stations.FLIGHT_NUMBERS + stations.COARSE_CELLS, self.WIDTH)
        # The first layer's weights for the one-hot points and airports.
        self.one_hot = _embedding(self.TOKENS["flight_tokens"], self.WIDTH)
        self.rest = _perceptron(self.WIDTH, self.WIDTH, self.WIDTH, 8)

    def forward(self, inputs: Batch) -> Batch:
        first = self.numbers(torch.cat([inputs["flight"], inputs["grid"]], -1))
        first = first + self.one_hot(inputs["flight_tokens"][:, :5]).sum(1)
        entry, leaves = inputs["plan"][:, :1], inputs["plan"][:, -1:]
        straight = entry + (leaves - entry) * torch.linspace(0, 1, 4, device=entry.device)[:, None]
        return {"routes": (straight + 20 * self.rest(functional.silu(first)).unflatten(1, (4, 2)))[:, None]}

    def losses(self, outputs: Batch, labels: Batch) -> Batch:
        return {"lateral": lateral_cost(outputs["routes"], labels).mean()}


class _Mixer(nn.Module):
    """Mixes along the route, and then within each station."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.LayerNorm(width), nn.LayerNorm(width)
        self.along = nn.Linear(stations.STATIONS, stations.STATIONS)
        self.whole = nn.Linear(width, width)
        self.within = _perceptron(width, 2 * width, width)

    def forward(self, state: Tensor) -> Tensor:
        normal = self.first(state)
        state = state + self.along.weight @ normal + self.whole(functional.silu(normal).mean(1, keepdim=True))
        mixed: Tensor = state + self.within(self.second(state))
        return mixed


class Deviations(Network):
    """Moves each station of the plan. Route 0 is the best guess, and the others compete to be nearest.

    ``chances`` has a logit for each route and then the plan. ``gain`` is what route 0 should save over the plan.
    """

    TOKENS: ClassVar[dict[str, int]] = {"flight_tokens": 1024, "station_tokens": 16384}
    WIDTH, TOKEN_WIDTH, DEPTH = 96, 24, 3

    def __init__(self) -> None:
        super().__init__()
        self.flight_tokens = _embedding(self.TOKENS["flight_tokens"], self.TOKEN_WIDTH)
        self.station_tokens = _embedding(self.TOKENS["station_tokens"], self.TOKEN_WIDTH)
        self.flight = _perceptron(stations.FLIGHT_NUMBERS + 7 * self.TOKEN_WIDTH, self.WIDTH, self.WIDTH)
        numbers = stations.STATION_NUMBERS + stations.RECENT_NUMBERS + stations.RESERVED_NUMBERS
        self.station = nn.Linear(numbers + 2 * self.TOKEN_WIDTH + 3, self.WIDTH)
        self.mixers = nn.Sequential(
            *(_Mixer(self.WIDTH) for _ in range(self.DEPTH)), nn.LayerNorm(self.WIDTH)
        )
        self.moves = nn.Linear(self.WIDTH, 2 * (1 + ALTERNATIVES))
        self.verdict = _perceptron(self.WIDTH, self.WIDTH, ALTERNATIVES + 3)
        nn.init.normal_(self.moves.weight, std=0.003)
        with torch.no_grad():
            self.moves.bias.copy_(torch.tensor([0, 0, 0, 0.5, 0, -0.5, 0.3, 0]))

    def hidden_matrices(self) -> list[Tensor]:
        return _matrices(self, "along", "moves", "verdict")

    def forward(self, inputs: Batch) -> Batch:
        with mixed_precision(self):
            tokens = inputs["station_tokens"]
            embedded = [self.station_tokens(part).sum(2) for part in (tokens[..., :3], tokens[..., 3:])]
            known = (tokens[..., 3:] > 0).float()
            parts = [inputs["station"], inputs["recent"], inputs["reserved"], *embedded, known]
            flight = torch.cat([inputs["flight"], self.flight_tokens(inputs["flight_tokens"]).flatten(1)], -1)
            state = self.mixers(self.station(torch.cat(parts, -1)) + self.flight(flight)[:, None]).float()
        raw = self.moves(state).unflatten(-1, (-1, 2)).transpose(1, 2)
        onward, left = (2 * raw * (1 + raw.abs())).unbind(-1)
        east, north = inputs["station"][:, None, :, 2], inputs["station"][:, None, :, 3]
        moves = torch.stack([onward * east - left * north, onward * north + left * east], -1)
        # A route begins and ends where its plan does.
        from_ends = inputs["station"][:, None, :, stations.FROM_ENDS]
        moves = moves * (from_ends > stations.AT_END).all(-1, keepdim=True)
        verdict: Tensor = self.verdict(state.mean(1))
        return {"routes": inputs["plan"][:, None] + moves, "chances": verdict[:, 1:], "gain": verdict[:, 0]}

    def losses(self, outputs: Batch, labels: Batch) -> Batch:
        cost = lateral_cost(outputs["routes"], labels)
        every = torch.cat([cost, labels["plan_cost"][:, None]], 1)
        least, nearest = every.min(1)
        gain = (labels["plan_cost"] - cost[:, 0]).detach()
        # Lateral distance cannot see a route that doubles back along itself.
        longest = 1.05 * torch.maximum(_length(labels["plan"]), _length(labels["flown"]))
        bends = (outputs["routes"] - labels["plan"][:, None]).diff(n=2, dim=2).abs().mean()
        legs = outputs["routes"].diff(dim=2)
        reversals = (-functional.cosine_similarity(legs[:, :, 1:], legs[:, :, :-1], dim=-1, eps=0.3)).relu()
        return {
            "best": cost[:, 0].mean(),
            "nearest": 0.3 * least.mean() + 0.01 * cost[:, 1:].mean(),
            "chances": 0.1 * functional.cross_entropy(outputs["chances"], nearest),
            "gain": 0.05 * functional.huber_loss(outputs["gain"], gain, delta=3),
            "bends": 0.1 * bends,
            "reversals": 0.3 * reversals.sum(-1).mean(),
            "length": 0.03 * (_length(outputs["routes"]) - longest[:, None]).relu().mean(),
        }


class _Comparison(nn.Module):
    """Attention among candidates, which can favour those that flew alike."""

    HEADS = 4

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.LayerNorm(width), nn.LayerNorm(width)
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.likeness = nn.Parameter(-torch.rand(self.HEADS, len(analogues.SHAPE_STATIONS) // 2))
        self.within = _perceptron(width, 2 * width, width)

    def forward(self, state: Tensor, apart: Tensor, absent: Tensor) -> Tensor:
        query, key, value = (
            self.project(self.first(state)).unflatten(-1, (3, self.HEADS, -1)).permute(2, 0, 3, 1, 4)
        )
        bias = torch.unflatten(self.likeness @ apart.flatten(2), 2, apart.shape[2:]) + absent[:, None, None]
        heard = (query @ key.mT / 4 + bias).softmax(-1) @ value
        state = state + self.merge(heard.transpose(1, 2).flatten(2))
        compared: Tensor = state + self.within(self.second(state))
        return compared


class Weigher(Network):
    """Weighs and shifts earlier flights, station by station, for the side flown, the time and the altitude.

    The loss is the continuous ranked probability score, ``E|X - y| - E|X - X'| / 2``, so that the weights
    are a distribution whose median is the best guess.
    """

    WIDTH, DEPTH, ZONES = 64, 2, 8

    def __init__(self) -> None:
        super().__init__()
        self.candidate = _perceptron(analogues.NUMBERS, self.WIDTH, self.WIDTH)
        self.comparisons = nn.ModuleList(_Comparison(self.WIDTH) for _ in range(self.DEPTH))
        self.normal, self.head = nn.LayerNorm(self.WIDTH), nn.Linear(self.WIDTH, 2 * 3 * self.ZONES)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def hidden_matrices(self) -> list[Tensor]:
        return _matrices(self, "head")

    def forward(self, inputs: Batch) -> Batch:
        absent, shape = -1e4 * (1 - inputs["present"]), inputs["shape"].mT
        with mixed_precision(self):
            apart = (shape[..., None] - shape[..., None, :]).abs()
            state = self.candidate(inputs["candidate"])
            for comparison in self.comparisons:
                state = comparison(state, apart, absent)
        by_zone = self.head(self.normal(state.float())).mT.unflatten(1, (6, self.ZONES))
        zones = torch.arange(self.ZONES, device=state.device)
        hats = (1 - (inputs["station"][..., None] * (self.ZONES - 1) - zones).abs()).relu()
        logits, shifts = (hats[:, None] @ by_zone).chunk(2, 1)
        # Nothing is shifted at the airports.
        room = (
            0.3 * (20 * inputs["station"] * (1 - inputs["station"])).clamp(max=1)[:, None] * inputs["scale"]
        )
        return {
            "weights": (logits + absent[:, None, None]).softmax(-1),
            "shifted": inputs["values"] + shifts * room[..., None],
        }

    def losses(self, outputs: Batch, labels: Batch) -> Batch:
        scaled = (outputs["shifted"] - labels["values"][..., None]) / labels["scale"][..., None]
        (error, order), seen = scaled.sort(-1), labels["seen"]
        weight = outputs["weights"].gather(-1, order)
        quantile = weight.cumsum(-1) - weight / 2
        score = (2 * weight * error * ((error > 0).float() - quantile)).sum(-1)
        # Errors to the side count for more where they are miles wider.
        score = torch.cat([score[:, :1] * (labels["scale"][:, :1] / 12).sqrt(), score[:, 1:]], 1)
        mean = (20 * torch.log1p(score / 20) * seen[:, None]).sum((0, 2)) / seen.sum().clamp(min=1)
        return {"across": mean[0], "elapsed": 0.4 * mean[1], "altitude": 0.2 * mean[2]}
