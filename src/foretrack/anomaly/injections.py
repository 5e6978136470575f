"""The anomalies that the benches put into normal windows, from step 30 on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from foretrack.anomaly.windows import (
    ALTITUDE,
    CLIMB,
    COSINE,
    EAST,
    METRES_PER_KNOT_SECOND,
    NORTH,
    SINE,
    SPEED,
    STEP_S,
    STEPS,
)
from foretrack.arrays import Array
from foretrack.units import METRES_PER_FOOT

ONSET = 30
# Steps of a flight beyond its window, for flying its path faster.
RUN_OUT = 14
CLEARANCE_M = 500 * METRES_PER_FOOT
_ELAPSED_S = np.arange(1, STEPS - ONSET + 1) * STEP_S
_BASELINE_STEPS = 2


@dataclass(frozen=True)
class Normal:
    """``flown`` is shaped (windows, STEPS + RUN_OUT, features). ``ground_m`` is the field's elevation.

    ``side`` is 1 for a change to the right, up or faster, and -1 for the opposite. Without it, chance decides.
    """

    flown: Array
    ground_m: float
    side: int | None = None

    def copy(self) -> Array:
        return self.flown[:, :STEPS].copy()


Injection = Callable[[Normal, np.random.Generator], Array]


def _sides(normal: Normal, rng: np.random.Generator) -> Array:
    return rng.choice([normal.side] if normal.side else [-1, 1], (len(normal.flown), 1))


def _last_heading(values: Array) -> Array:
    heading: Array = np.arctan2(values[:, ONSET - 1, SINE], values[:, ONSET - 1, COSINE])[:, None]
    return heading


def _steer(values: Array, turned_rad: Array, step_m: Array) -> Array:
    """Fly on from the last normal step, turning so far from its heading. Returns the headings."""
    start = _last_heading(values)
    heading = start + turned_rad
    midway = (heading + np.hstack([start, heading[:, :-1]])) / 2
    for axis, part in ((EAST, np.sin), (NORTH, np.cos)):
        values[:, ONSET:, axis] = values[:, ONSET - 1, axis, None] + (step_m * part(midway)).cumsum(axis=1)
    headings: Array = heading
    return headings


def route(km: float, normal: Normal, rng: np.random.Generator) -> Array:
    values, direction = normal.copy(), rng.uniform(0, 2 * np.pi, (len(normal.flown), 1))
    if normal.side:
        direction = _last_heading(values) + normal.side * np.pi / 2
    offset = 1000 * km * _ELAPSED_S / _ELAPSED_S[-1]
    values[:, ONSET:, EAST] += offset * np.sin(direction)
    values[:, ONSET:, NORTH] += offset * np.cos(direction)
    return values


def altitude(metres: float, normal: Normal, rng: np.random.Generator) -> Array:
    values, rate = normal.copy(), _sides(normal, rng) * metres / _ELAPSED_S[-1]
    values[:, ONSET:, ALTITUDE] += rate * _ELAPSED_S
    values[:, ONSET:, CLIMB] += rate
    return values


def speed(factor: float, normal: Normal, rng: np.random.Generator) -> Array:
    values = normal.copy()
    values[:, ONSET:, SPEED] *= factor
    return values


def holding(period_s: float, normal: Normal, rng: np.random.Generator) -> Array:
    values = normal.copy()
    values[:, ONSET:, SPEED] = values[:, ONSET - 1, SPEED, None]
    turned = _sides(normal, rng) * 2 * np.pi * _ELAPSED_S / period_s
    heading = _steer(values, turned, values[:, ONSET:, SPEED] * STEP_S)
    values[:, ONSET:, SINE], values[:, ONSET:, COSINE] = np.sin(heading), np.cos(heading)
    return values


def freeze(normal: Normal, rng: np.random.Generator) -> Array:
    values = normal.copy()
    values[:, ONSET:] = values[:, ONSET - 1, None]
    return values


def _step_lengths(values: Array) -> Array:
    """From the last normal step on."""
    lengths: Array = np.linalg.norm(np.diff(values[:, ONSET - 1 :, :ALTITUDE], axis=1), axis=2)
    return lengths


def turn(degrees: float, degrees_per_s: float, normal: Normal, rng: np.random.Generator) -> Array:
    """Speed and altitude stay as flown, and so does the noise in them."""
    values = normal.copy()
    turned = _sides(normal, rng) * np.radians(np.minimum(degrees_per_s * _ELAPSED_S, degrees))
    _steer(values, turned, _step_lengths(values))
    return values


def level_change(feet: float, normal: Normal, rng: np.random.Generator) -> Array:
    """At 2,000 ft/min. A flight that would come within 500 ft of the ground gains the height instead."""
    values, offset = normal.copy(), np.minimum(2000 / 60 * _ELAPSED_S, feet) * METRES_PER_FOOT
    clear = (values[:, ONSET:, ALTITUDE] - offset).min(axis=1) >= normal.ground_m + CLEARANCE_M
    values[:, ONSET:, ALTITUDE] += np.where(clear[:, None], _sides(normal, rng), 1) * offset
    return values


def pace_change(share: float, normal: Normal, rng: np.random.Generator) -> Array:
    """At 1 kt/s. A flight whose track ends too soon to be flown faster is flown slower instead."""
    values, lengths = normal.copy(), _step_lengths(normal.flown)
    flown_speed = normal.flown[:, ONSET - 1 :, SPEED]
    windows = np.arange(len(values))

    def progress(side: Array) -> Array:
        """How many flown steps from the last normal one each new step lies."""
        done, reached = np.zeros(len(values)), []
        for elapsed_s in _ELAPSED_S - STEP_S / 2:
            now = np.maximum(flown_speed[windows, done.astype(int)], 1)
            done = done + 1 + side * np.minimum(share, elapsed_s * METRES_PER_KNOT_SECOND / now)
            reached.append(done)
        return np.column_stack(reached)

    faster = progress(np.ones(len(values)))
    lasts = lengths[windows, faster[:, -1].astype(int)] > 0
    done = progress(np.where(lasts, _sides(normal, rng)[:, 0], -1))
    step, part = ONSET - 1 + done.astype(int), (done % 1)[..., None]
    before, after = (normal.flown[windows[:, None], rows, :SPEED] for rows in (step, step + 1))
    values[:, ONSET:, :SPEED] = before + part * (after - before)
    return values


def agreeing(values: Array) -> Array:
    """Speed, heading and climb as the positions 20 s apart give them."""
    values, back = values.copy(), _BASELINE_STEPS
    velocity = (values[:, back:, :SPEED] - values[:, :-back, :SPEED]) / (back * STEP_S)
    heading = np.arctan2(velocity[..., EAST], velocity[..., NORTH])
    values[:, back:, SPEED] = np.hypot(velocity[..., EAST], velocity[..., NORTH])
    values[:, back:, SINE], values[:, back:, COSINE] = np.sin(heading), np.cos(heading)
    values[:, back:, CLIMB] = velocity[..., ALTITUDE]
    return values


@dataclass(frozen=True)
class Anomaly:
    """One kind of change, which ``at`` gives for any strength within ``span`` (least, most, step).

    ``benched`` are the strengths on its bench, and ``sides`` words ``Normal.side`` of -1 and 1.
    """

    bench: str
    description: str
    at: Callable[[float], Injection]
    unit: str = ""
    benched: tuple[float, ...] = (0,)
    span: tuple[float, float, float] | None = None
    sides: tuple[str, str] | None = None


_ACROSS, _UPRIGHT = ("left", "right"), ("down", "up")
ANOMALIES = {
    "route": Anomaly(
        "sadar",
        "The positions slide off the route over 5 minutes, and the reported velocity stays as flown.",
        lambda km: partial(route, km),
        unit="km",
        benched=(20, 40, 80),
        span=(1, 80, 1),
        sides=_ACROSS,
    ),
    "altitude": Anomaly(
        "sadar",
        "The altitude drifts from the one flown over 5 minutes.",
        lambda metres: partial(altitude, metres),
        unit="m",
        benched=(300, 800, 1500),
        span=(100, 3000, 100),
        sides=_UPRIGHT,
    ),
    "speed": Anomaly(
        "sadar",
        "The reported speed is multiplied, and the positions stay as flown.",
        lambda factor: partial(speed, factor),
        unit="x",
        benched=(0.4, 1.6, 2.2),
        span=(0.2, 3, 0.1),
    ),
    "holding": Anomaly(
        "sadar",
        "The aircraft circles at a steady speed, and takes so long for a lap.",
        lambda period: partial(holding, period),
        unit="s",
        benched=(120, 240),
        span=(60, 480, 10),
        sides=_ACROSS,
    ),
    "freeze": Anomaly("sadar", "The transponder keeps repeating its last report.", lambda _: freeze),
    "turn": Anomaly(
        "flyable",
        "The aircraft turns at 3°/s, and then flies straight on.",
        lambda degrees: partial(turn, degrees, 3),
        unit="deg",
        benched=(30, 60),
        span=(5, 180, 5),
        sides=_ACROSS,
    ),
    "level": Anomaly(
        "flyable",
        "The aircraft leaves its profile at 2,000 ft/min. If there is no room below, it climbs.",
        lambda feet: partial(level_change, feet),
        unit="ft",
        benched=(1500, 3000),
        span=(500, 10000, 500),
        sides=_UPRIGHT,
    ),
    "pace": Anomaly(
        "flyable",
        "The aircraft flies the same path at another speed. If its track ends too soon, it goes slower.",
        lambda percent: partial(pace_change, percent / 100),
        unit="%",
        benched=(20, 35),
        span=(5, 40, 5),
        sides=("slower", "faster"),
    ),
    "orbit": Anomaly(
        "flyable",
        "The aircraft keeps turning, at the speed and altitude that it flew.",
        lambda rate: partial(turn, np.inf, rate),
        unit="deg/s",
        benched=(1.5, 3),
        span=(0.5, 4, 0.5),
        sides=_ACROSS,
    ),
}


@dataclass(frozen=True)
class Bench:
    """Normal and injected windows alike pass through ``convert``, so that no artefact tells them apart."""

    variants: dict[str, Injection]
    convert: Callable[[Array], Array] = lambda values: values


def _variants(bench: str) -> dict[str, Injection]:
    spelled = {"": "{0}", "x": "{0} x{1}", "%": "{0} {1}%"}
    return {
        spelled.get(anomaly.unit, "{0} {1} {2}").format(name, strength, anomaly.unit): anomaly.at(strength)
        for name, anomaly in ANOMALIES.items()
        if anomaly.bench == bench
        for strength in anomaly.benched
    }


BENCHES = {"sadar": Bench(_variants("sadar")), "flyable": Bench(_variants("flyable"), agreeing)}
