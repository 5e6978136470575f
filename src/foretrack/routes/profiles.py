"""Flying a route in 4D, with the plan's levels, speeds and times, and learned profiles for what it lacks."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.airspace.paths import Paths, at, distance_nm
from foretrack.arrays import Array, previous
from foretrack.routes.flights import Flights
from foretrack.routes.history import CRUISE_FT, History, unseen_s
from foretrack.tracks.airports import airports

FROM_AIRPORT_NM = np.array([0, 3, 6, 10, 15, 22, 30, 40, 55, 70, 90, 110, 135, 165, 200, 250.0])
TRIP_NM = np.array([50, 100, 200, 300, 500, 1000, 2000, 4000.0])
FEWEST_FLIGHTS = 20
LONGEST_LEG_NM = 60
ONWARD_CLIMB_FT_PER_NM = 100
# Timing errs by about this share of the time flown, where profiles give the speed.
TIMING_SHARE = 0.04
ANY_TYPE = "*"


@dataclass(frozen=True)
class Profiles:
    """Medians by aircraft type.

    ``climb`` and ``descent`` are feet, and ``climb_speed`` and ``descent_speed`` shares of the cruise ``speed``,
    at each distance from the airport. ``level`` is the cruise altitude for each length of trip.
    """

    types: dict[str, dict[str, list[float]]]
    wind_from_west_kt: float = 0

    @classmethod
    def learn(cls, history: History, prior: "Profiles", afresh: bool = False) -> Self:
        """What too few flights show is taken from the other types, and then from the prior.

        ``afresh`` takes from the prior only what no flight shows at all, such as climbs among overflights.
        """
        samples, eastward = _samples(history)
        cruising = ~np.isnan(samples["speed"][:, 0])
        wind = prior.wind_from_west_kt
        if cruising.sum() >= FEWEST_FLIGHTS and eastward[cruising].std() > 0.3:
            wind = float(np.polyfit(eastward[cruising], samples["speed"][cruising, 0], 1)[0])
        samples["speed"] -= wind * eastward[:, None]
        for name in ("climb", "descent"):
            tailwind = wind * eastward[:, None] * samples[name] / CRUISE_FT
            samples[f"{name}_speed"] = (samples[f"{name}_speed"] - tailwind) / samples["speed"]
        types = dict(prior.types)
        if afresh:
            unseen = [name for name, values in samples.items() if not _enough(values).any()]
            types = {ANY_TYPE: {name: prior.types[ANY_TYPE][name] for name in unseen}}
        counted = history.table["typecode"].drop_nulls().value_counts().sort("typecode")
        for typecode in (ANY_TYPE, *counted.filter(counted["count"] >= FEWEST_FLIGHTS)["typecode"]):
            rows = (history.table["typecode"] == typecode).fill_null(False).to_numpy() | (
                typecode == ANY_TYPE
            )
            fallback = types.get(typecode) or types[ANY_TYPE]
            types[typecode] = {
                name: _median(values[rows], fallback.get(name)) for name, values in samples.items()
            }
        return cls(types, round(wind, 1))

    def fly(self, flights: Flights) -> Paths:
        """Each plan with ``altitude``, ``seconds`` and their ``spread``, and ``vertex`` 1 at its own points.

        A flight without a clock takes off at second 0.
        """
        who, plans = flights.identity, flights.plans
        lead_in = np.where(who.origin >= 0, distance_nm(who.start, plans.position[plans.first]), np.inf)
        lead_out = np.where(who.destination >= 0, distance_nm(who.end, plans.position[plans.last]), np.inf)
        from_airport = np.minimum(*_from_airports(plans, lead_in, lead_out))
        nearest = np.maximum((from_airport + previous(from_airport) - plans.step_nm) / 2, 0)
        longest_nm = np.maximum(np.clip(6 + nearest / 6, 0, LONGEST_LEG_NM), plans.step_nm / 200)
        paths = plans.with_values(row=np.arange(len(plans.position), dtype=float)).densified(longest_nm)
        row = paths.values["row"]
        own, leg = row % 1 == 0, row.astype(np.int64)
        flown, to_go = _from_airports(paths, lead_in, lead_out)
        kind = self._kinds(flights.table)[paths.owner]

        level = flights.asked("level")[leg] * 100
        usual = self._look_up("level", kind, (flown + to_go), TRIP_NM)
        altitude = np.where(np.isnan(level), usual, level)
        for name, nm, airport in (("climb", flown, who.origin), ("descent", to_go, who.destination)):
            height = self._look_up(name, kind, nm, FROM_AIRPORT_NM)
            height += ONWARD_CLIMB_FT_PER_NM * np.maximum(nm - FROM_AIRPORT_NM[-1], 0)
            elevation = airports().elevation_ft[airport][paths.owner]
            altitude = np.minimum(altitude, height + elevation * np.maximum(1 - height / CRUISE_FT, 0))
        stated = paths.filled(paths.values["altitude"])
        altitude = np.where(np.isnan(stated), altitude, stated)

        asked = previous(flights.asked("speed")[leg])
        share = np.minimum(
            self._look_up("climb_speed", kind, flown, FROM_AIRPORT_NM),
            self._look_up("descent_speed", kind, to_go, FROM_AIRPORT_NM),
        )
        share = np.where(np.minimum(flown, to_go) > FROM_AIRPORT_NM[-1], 1, share)
        cruise = self.cruise_kt(flights.table)[paths.owner]
        tailwind = self.wind_from_west_kt * _eastward(previous(paths.position), paths.position)
        knots = np.where(np.isnan(asked), cruise * share + tailwind * altitude / CRUISE_FT, asked * share)
        elapsed = paths.running_sum(3600 * paths.step_nm / np.maximum(knots, 30))
        seconds = _on_stated_times(paths, elapsed, paths.values["seconds"])

        before, after = (
            np.where(np.isinf(nm), 0, unseen_s(np.minimum(nm, 1e5))) for nm in (lead_in, lead_out)
        )
        own_clock = np.where(flights.counts_back, seconds[paths.last] + after, seconds[paths.first] - before)
        seconds = seconds + np.nan_to_num(flights.clock_s - own_clock)[paths.owner]
        clock = np.where(np.isnan(flights.clock_s), own_clock, flights.clock_s)
        is_stated = np.logical_or.reduceat(~np.isnan(paths.values["seconds"]) | ~np.isnan(asked), paths.first)
        spread = TIMING_SHARE * np.abs(seconds - clock[paths.owner]) * ~is_stated[paths.owner]
        values = {"altitude": altitude, "seconds": seconds, "spread": spread, "vertex": own.astype(float)}
        return Paths(paths.counts, paths.position, values)

    def cruise_kt(self, flights: pl.DataFrame) -> Array:
        """Each flight's speed in still air."""
        knots: Array = np.array([profile["speed"][0] for profile in self.types.values()])[
            self._kinds(flights)
        ]
        return knots

    def _kinds(self, flights: pl.DataFrame) -> Array:
        index = {typecode: number for number, typecode in enumerate(self.types)}
        return np.array([index.get(typecode, index[ANY_TYPE]) for typecode in flights["typecode"]], int)

    def _look_up(self, name: str, kind: Array, nm: Array, knots: Array) -> Array:
        table = np.array([profile[name] for profile in self.types.values()])
        return at(table.ravel(), kind * len(knots) + np.interp(nm, knots, np.arange(len(knots))))


def _from_airports(paths: Paths, lead_in: Array, lead_out: Array) -> tuple[Array, Array]:
    return paths.along + lead_in[paths.owner], (paths.length + lead_out)[paths.owner] - paths.along


def westerlies(latitude: Array) -> Array:
    """1 in the latitudes of the westerlies, and 0 in the tropics and near the poles."""
    return np.interp(np.abs(np.sin(np.radians(latitude))), np.sin(np.radians([15, 30, 60, 75])), [0, 1, 1, 0])


def _eastward(start: Array, end: Array) -> Array:
    """The eastward part of each step, within the latitudes of the westerlies."""
    across_meridians = start[:, 0] * end[:, 1] - start[:, 1] * end[:, 0]
    eastward: Array = across_meridians / np.maximum(
        geo.length(end - start) * np.hypot(end[:, 0], end[:, 1]), 1e-9
    )
    eastward *= westerlies(geo.to_degrees(end)[0])
    return eastward


def _on_stated_times(paths: Paths, elapsed: Array, stated: Array) -> Array:
    """The plan's own times where it has them, and the elapsed ones before and after."""
    if np.isnan(stated).all():
        return elapsed
    stated = paths.filled(stated)
    known = np.flatnonzero(~np.isnan(stated))
    first, last = np.full((2, len(paths)), -1)
    last[paths.owner[known]], first[paths.owner[known[::-1]]] = known, known[::-1]
    nearest = np.clip(np.arange(len(stated)), first[paths.owner], last[paths.owner])
    return np.where(nearest >= 0, stated[nearest] + elapsed - elapsed[nearest], elapsed)


def _samples(history: History) -> tuple[dict[str, Array], Array]:
    """Each flight's own profile, NaN where it was not seen, and how much it flew east."""
    paths, who = history.paths, history.identity
    flight, trip = np.arange(len(paths))[:, None], paths.length[:, None]

    def seen(name: str, nm: Array) -> Array:
        places = paths.place(flight, nm)
        return np.where(at(paths.values["seen"], places) > 0.999, at(paths.values[name], places), np.nan)

    def knots(start: Array, end: Array) -> Array:
        took_s = np.maximum(np.abs(seen("seconds", end) - seen("seconds", start)), 1)
        speed: Array = 3600 * np.abs(end - start) / took_s
        return speed

    samples = {}
    low, high = np.maximum(0.8 * FROM_AIRPORT_NM - 2, 0), 1.2 * FROM_AIRPORT_NM + 2
    for name, airport, zero, way in (("climb", who.origin, 0, 1), ("descent", who.destination, trip, -1)):
        # Short flights level off, and would pull the profile down.
        usable = np.where((airport >= 0)[:, None] & (trip > 2.5 * FROM_AIRPORT_NM + 50), 1, np.nan)
        altitude, elevation = (
            seen("altitude", zero + way * FROM_AIRPORT_NM),
            airports().elevation_ft[airport, None],
        )
        samples[name] = usable * (altitude - elevation) / (1 - elevation / CRUISE_FT)
        samples[f"{name}_speed"] = usable * knots(zero + way * low, zero + way * high)
    whole = ((who.origin >= 0) & (who.destination >= 0))[:, None]
    band = np.abs(np.log(np.maximum(trip, 1) / TRIP_NM)).argmin(axis=1)[:, None] == np.arange(len(TRIP_NM))
    samples["level"] = np.where(whole & band, seen("altitude", trip / 2), np.nan)
    samples["speed"] = np.where(trip > 250, knots(0.4 * trip, 0.6 * trip), np.nan)
    return samples, _eastward(
        *(paths.position_at(paths.place(flight, share * trip))[:, 0] for share in (0.4, 0.6))
    )


def _enough(values: Array) -> Array:
    enough: Array = (~np.isnan(values)).sum(axis=0) >= FEWEST_FLIGHTS
    return enough


def _median(values: Array, fallback: list[float] | None) -> list[float]:
    with warnings.catch_warnings(action="ignore"):  # A column may be all NaN.
        medians = np.nanmedian(values, axis=0)
    enough = _enough(values)
    if fallback is None:
        fallback = np.interp(np.arange(len(enough)), np.flatnonzero(enough), medians[enough]).tolist()
    return [float(f"{value:.4g}") for value in np.where(enough, medians, fallback)]
