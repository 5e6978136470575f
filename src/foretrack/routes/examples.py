"""Training examples: inputs from what was known beforehand, and labels from what was flown."""

from dataclasses import dataclass

import numpy as np
import torch

from foretrack.airspace.paths import Paths, distance_nm
from foretrack.airspace.region import Region
from foretrack.airspace.reservations import Reservations
from foretrack.arrays import Array
from foretrack.learning.loop import Examples
from foretrack.routes import analogues, stations
from foretrack.routes.flights import Flights
from foretrack.routes.history import History
from foretrack.routes.networks import lateral_cost
from foretrack.routes.profiles import Profiles
from foretrack.routes.winds import Winds

FLOWN_POINTS = 40
AGES_H = (1, 3, 3, 3, 6, 18)
SHORTEST_TRIP_NM = 30
HIDDEN_SHARE, NOISE = 0.25, 0.15


@dataclass(frozen=True)
class PlanExamples:
    """``rows`` are the flights' rows in the history."""

    rows: Array
    inputs: dict[str, Array]
    labels: dict[str, Array]

    def take(self, picked: Array) -> Examples:
        inputs = {name: values[picked] for name, values in self.inputs.items()}
        return inputs, {name: values[picked] for name, values in self.labels.items()} | {
            "plan": inputs["plan"]
        }

    def degraded(self, picked: Array, rng: np.random.Generator) -> Examples:
        """With optional inputs left out at random, as they may be in use."""
        inputs, labels = self.take(picked)
        stays = rng.random((len(picked), 12))
        inputs["flight_tokens"] *= stays[:, :7] > 0.2
        inputs["flight"][stays[:, 7] < 0.1, :12] = 0
        inputs["recent"][stays[:, 8] < 0.5] = 0
        inputs["station_tokens"][stays[:, 9] < 0.1, :, 3:] = 0
        inputs["station_tokens"][stays[:, 10] < 0.1, :, 1:3] = 0
        return inputs, labels


def plan_examples(
    region: Region,
    profiles: Profiles,
    flights: Flights,
    history: History,
    reservations: Reservations | None,
    rng: np.random.Generator,
) -> PlanExamples | None:
    """The flights that both planned and flew through the region."""
    flown = history.rows_of(flights.table["flight_id"])
    enters, leaves = region.spans(flights.plans)
    usable = np.flatnonzero(flights.filed & (flown >= 0) & (leaves - enters >= stations.SHORTEST_SPAN_NM))
    parts = []
    for picked in np.array_split(usable, len(usable) // 1024 + 1) if len(usable) else []:
        track, seen = stations.tracks_in(region, history, flown[picked], FLOWN_POINTS)
        enough = seen.mean(axis=1) > 0.3
        if not enough.any():
            continue
        batch, rows = flights.take(picked[enough]), flown[picked[enough]]
        planned: Paths = profiles.fly(batch)
        span = (enters[picked[enough]], leaves[picked[enough]])
        found = stations.stations_of(region, batch, planned, span, reservations)
        takeoff = history.takeoff_s[rows]
        known = takeoff - 3600 * rng.choice(AGES_H, len(rows))
        recent = history.candidates(batch.identity, batch.table["flight_id"], known, stations.RECENT)
        inputs = found.inputs | {"recent": stations.recent_numbers(region, found, history, recent, takeoff)}
        labels = {"flown": track[enough], "seen": seen[enough].astype(np.float32)}
        tensors = {name: torch.from_numpy(values) for name, values in labels.items()}
        labels["plan_cost"] = lateral_cost(torch.from_numpy(found.xy)[:, None], tensors)[:, 0].numpy()
        parts.append(PlanExamples(rows, inputs, labels))
    if not parts:
        return None
    inputs, labels = (
        {
            name: np.concatenate([getattr(part, side)[name] for part in parts])
            for name in getattr(parts[0], side)
        }
        for side in ("inputs", "labels")
    )
    return PlanExamples(np.concatenate([part.rows for part in parts]), inputs, labels)


@dataclass(frozen=True)
class HistoryExamples:
    rows: Array
    found: analogues.Analogues
    flown: Array

    def take(self, picked: Array, at_stations: Array) -> Examples:
        inputs = self.found.inputs(picked, at_stations)
        flown = self.flown[picked][..., at_stations]
        seen = (flown[:, analogues.SEEN] > 0.999).astype(np.float32)
        return inputs, {"values": flown[:, : analogues.ALONG].copy(), "seen": seen, "scale": inputs["scale"]}

    def degraded(self, picked: Array, rng: np.random.Generator) -> Examples:
        """At every eighth station, with candidates hidden and numbers blurred, so that no day is learned by heart."""
        inputs, labels = self.take(picked, np.arange(rng.integers(8), analogues.STATIONS, 8))
        shown = inputs["present"] * (rng.random(inputs["present"].shape) > HIDDEN_SHARE)
        inputs["present"][:] = np.where(shown.any(axis=1, keepdims=True), shown, inputs["present"])
        blurred = inputs["candidate"][..., analogues.LIKENESS :]
        blurred += NOISE * rng.standard_normal(blurred.shape, np.float32)
        return inputs, labels


def history_examples(
    history: History, profiles: Profiles, rng: np.random.Generator
) -> HistoryExamples | None:
    """Each flown flight, with the flights that had ended some hours before it."""
    who = history.identity
    trip = distance_nm(who.start, who.end)
    lead = 3600.0 * rng.choice(AGES_H, len(history))
    known = history.takeoff_s - lead
    candidates = np.concatenate(
        [
            history.candidates(who.take(part), history.table["flight_id"][part], known[part])
            for part in np.array_split(np.arange(len(history)), len(history) // 512 + 1)
        ]
    )
    # A track that does not fit its airports is no example.
    direct = history.paths.length < 1.5 * trip + 60
    rows = np.flatnonzero((trip > SHORTEST_TRIP_NM) & direct & (candidates >= 0).any(axis=1))
    if not len(rows):
        return None
    times = (known[rows], lead[rows], history.takeoff_s[rows])
    found = analogues.gather(history, Winds(history, profiles), who.take(rows), candidates[rows], *times)
    return HistoryExamples(rows, found, analogues.as_flown(history, rows))
