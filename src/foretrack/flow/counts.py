"""Entry counts and occupancy, with ranges.

Traffic is drawn many times. In each draw every flight takes one of its routes, and runs early or late by a
share of its time spread. A flight's draws depend only on its id, so a change to one leaves the others alone.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.flow.priority import give_way
from foretrack.tracks.schema import to_times

DRAWS = 41
# The ranks, among the draws, of the low end, the median and the high end: an 80% range.
RANKS = (4, 20, 36)
EVOLVING_FT = 1000
EVOLVING_WEIGHT = 1.5
LONGEST_PERIOD_S = 366 * 86400
MOST_ROWS = 20_000_000
_SHARES = (np.arange(DRAWS) + 0.5) / DRAWS
_SIGMAS = np.array([NormalDist().inv_cdf(share) for share in _SHARES])


@dataclass(frozen=True)
class Periods:
    """Periods of ``step_s`` that begin at whole multiples of UTC time."""

    start_s: int
    step_s: int
    count: int

    @classmethod
    def starting(cls, start_s: float, span_s: float, step_s: float) -> "Periods":
        """From the period that holds ``start_s``."""
        if step_s % 1 or step_s > LONGEST_PERIOD_S:
            raise InputError("a period must be a whole number of seconds, and a year at most")
        return cls(int(start_s // step_s * step_s), int(step_s), math.ceil(span_s / step_s))

    @classmethod
    def covering(cls, stays: pl.DataFrame, step_s: float, sectors: int = 1, margin_s: float = 0) -> "Periods":
        start, end = stays.select(_earliest(margin_s).min(), _latest(margin_s).max()).fill_null(0).row(0)
        periods = cls.starting(start, end - start // step_s * step_s, step_s)
        if periods.count * sectors > MOST_ROWS:
            raise InputError(
                f"the flights span {periods.count * step_s / 86400:,.0f} days, which makes over {MOST_ROWS:,} "
                "counts; check their times, or give a longer --every"
            )
        return periods

    @property
    def edges_s(self) -> Array:
        return self.start_s + self.step_s * np.arange(self.count + 1)

    @property
    def end_s(self) -> int:
        return self.start_s + self.step_s * self.count

    def near(self, stays: pl.DataFrame) -> pl.DataFrame:
        """The stays that are in these periods in any draw."""
        return stays.filter(_earliest() < self.end_s, _latest() > self.start_s)


def _earliest(margin_s: float = 0) -> pl.Expr:
    return pl.col("entry_s") - float(_SIGMAS[-1]) * (pl.col("entry_spread") + margin_s)


def _latest(margin_s: float = 0) -> pl.Expr:
    return pl.col("exit_s") + float(_SIGMAS[-1]) * (pl.col("exit_spread") + margin_s)


def weighted(stays: pl.DataFrame, weights: pl.DataFrame | None = None) -> pl.DataFrame:
    """A flight weighs more where it climbs or descends. ``weights`` has a further ``weight`` for each flight."""
    evolves = (pl.col("exit_altitude") - pl.col("entry_altitude")).abs() >= EVOLVING_FT
    weight = pl.when(evolves).then(EVOLVING_WEIGHT).otherwise(1.0)
    if weights is not None and weights["weight"].count():
        own = pl.col("flight_id").replace_strict(weights["flight_id"], weights["weight"], default=None)
        weight *= own.fill_null(1)
    return stays.with_columns(weight=weight)


def count(stays: pl.DataFrame, names: list[str], periods: Periods, clock_spread_s: float = 0) -> pl.DataFrame:
    """A row for each of the sectors ``names`` and each period. ``clock_spread_s`` is the doubt in take-offs."""
    by_sector = stays.drop("flight_id").partition_by("sector", as_dict=True)
    nothing = stays.clear()
    parts = [
        _count_one(by_sector.get((number,), nothing), periods, clock_spread_s) for number in range(len(names))
    ]
    edges = periods.edges_s * 1000
    return pl.DataFrame(
        {
            "sector": pl.Series(names)[np.arange(len(names)).repeat(periods.count)],
            "start": to_times(np.tile(edges[:-1], len(names))),
            "end": to_times(np.tile(edges[1:], len(names))),
            **{name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
        }
    )


def _count_one(stays: pl.DataFrame, periods: Periods, clock_spread_s: float) -> dict[str, Array]:
    give_way()
    own = {name: stays[name].to_numpy() for name in stays.columns if name != "flight_id"}
    is_certain = not (clock_spread_s or own["exit_spread"].any() or own["entry_spread"].any())
    draws = 1 if is_certain and (own["to_share"] - own["from_share"] > 0.999).all() else DRAWS
    # Each flight goes through all shares and all delays, from its own start and with its own stride.
    seed, turn = own["seed"][:, None], np.arange(draws)
    share = _SHARES[(seed + (1 + seed // 41 % 40) * turn) % DRAWS]
    stay, draw = np.nonzero((share >= own["from_share"][:, None]) & (share < own["to_share"][:, None]))
    seed = own["seed"][stay]
    late = _SIGMAS[(seed // 1640 + (1 + seed // 67240 % 40) * draw) % DRAWS]
    entry, leaves = (
        own[f"{side}_s"][stay]
        - periods.start_s
        + late * np.hypot(own[f"{side}_spread"], clock_spread_s)[stay]
        for side in ("entry", "exit")
    )
    span_s = periods.count * periods.step_s
    kept = (leaves > np.maximum(entry, 0)) & (entry < span_s)
    stay, draw, entry, leaves = stay[kept], draw[kept], entry[kept], leaves[kept]

    # The draws lie end to end in time, so that one sort and one running sum serve them all.
    cells = draws * periods.count
    entered = (draw * periods.count + entry // periods.step_s).astype(np.int64)
    entries = np.bincount(entered[own["enters"][stay] & (entry >= 0)], minlength=cells)
    edges = np.arange(cells + 1) * float(periods.step_s)
    times = np.concatenate(
        [draw * span_s + np.minimum(leaves, span_s), edges, draw * span_s + np.maximum(entry, 0)]
    )
    order = np.argsort(times)
    lasts = np.diff(times[order], append=edges[-1])
    starts = np.flatnonzero((order >= len(stay)) & (order < len(stay) + cells))

    def inside(weight: Array) -> Array:
        """The sum of the weights from each event until the next, where any time passes."""
        running: Array = np.cumsum(np.concatenate([-weight, np.zeros(cells + 1), weight])[order]) * (
            lasts > 0
        )
        return running

    def by_draw(reduce: np.ufunc, values: Array) -> Array:
        return reduce.reduceat(values, starts).reshape(draws, -1) if cells else np.zeros((draws, 0))

    flights = inside(np.ones(len(stay)))
    entries = entries.reshape(draws, -1)
    ranks = list(RANKS) if draws > 1 else [0, 0, 0]
    low, _, high = np.sort(entries, axis=0)[ranks]
    peaks = np.sort(by_draw(np.maximum, flights), axis=0)[ranks].astype(np.int32)
    weighed = np.sort(by_draw(np.maximum, inside(own["weight"][stay])), axis=0)[ranks[1]]
    return {
        "entries": entries.mean(axis=0).round(2),
        "entries_low": low.astype(np.int32),
        "entries_high": high.astype(np.int32),
        "occupancy": peaks[1],
        "occupancy_low": peaks[0],
        "occupancy_high": peaks[2],
        "mean_occupancy": (by_draw(np.add, flights * lasts).mean(axis=0) / periods.step_s).round(3),
        "weighted_occupancy": np.abs(weighed.round(2)),
    }


def differences(
    before: pl.DataFrame, after: pl.DataFrame, changed: pl.DataFrame, names: list[str], periods: Periods
) -> pl.DataFrame:
    """The new counts that differ from the old, where the ``changed`` stays are, with the old beside them."""
    sectors = changed["sector"].unique().sort().to_list() or [0]
    renumbered = pl.col("sector").replace_strict(sectors, range(len(sectors)))
    old, new = (
        count(
            periods.near(stays).filter(pl.col("sector").is_in(sectors)).with_columns(renumbered),
            [names[each] for each in sectors],
            periods,
        )
        for stays in (before, after)
    )
    differs = pl.any_horizontal(new[name] != old[name] for name in new.columns[3:])
    return new.with_columns(entries_before=old["entries"], occupancy_before=old["occupancy"]).filter(differs)
