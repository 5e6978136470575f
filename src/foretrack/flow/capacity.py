"""Hotspots against capacities, and which sectors to open."""

import logging
import re
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from foretrack.airspace import crossing
from foretrack.airspace.columns import Columns
from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.flow.counts import Periods, count
from foretrack.readers import ReadOptions, Source
from foretrack.routes.flights import named
from foretrack.tracks.schema import to_times

log = logging.getLogger(__name__)

# What the scheme minimises, for each hour: flights over capacity, then open positions. A change costs extra.
OVERLOAD_COST, POSITION_COST, CHANGE_COST = 1000.0, 1.0, 0.3
NO_CAPACITIES = pl.DataFrame(schema={"sector": pl.String, "entries": pl.Float64, "occupancy": pl.Float64})


def read_capacities(source: Source) -> pl.DataFrame:
    """For each sector or position, the ``entries`` an hour, the ``occupancy`` at once, or both."""
    given = Columns.read(source, "the capacities")
    names = given.text("sector", "name", "position")
    an_hour = given.numbers("entries", "entries_per_hour", "hourly_entries", "capacity", required=False)
    at_once = given.numbers("occupancy", "peak_occupancy", "max_occupancy", required=False)
    if not an_hour.count() + at_once.count():
        raise InputError(f"{given.where}: needs a column entries (an hour) or occupancy (at once)")
    if len(wrong := (names.is_duplicated() | (an_hour < 0) | (at_once < 0)).arg_true()):
        raise InputError(
            f"{given.where}, row {wrong[0] + 1}: {names[wrong[0]]} needs one capacity, of 0 or more"
        )
    return pl.DataFrame({"sector": names, "entries": an_hour, "occupancy": at_once})


def hourly(name: str, step_s: int) -> pl.Expr:
    """A count of entries, summed over the hour that ends with each period."""
    periods = max(round(3600 / step_s), 1)
    return pl.col(name).rolling_sum(periods, min_samples=1).over("sector") * 3600 / (periods * step_s)


def against(counts: pl.DataFrame, capacities: pl.DataFrame, step_s: int) -> pl.DataFrame:
    """Each count beside its capacity."""
    measures: dict[str, Callable[[str], pl.Expr]] = {
        "entries": partial(hourly, step_s=step_s),
        "occupancy": pl.col,
    }
    parts = [
        counts.select(
            "sector",
            "start",
            "end",
            measure=pl.lit(name),
            load=of(name).cast(float).round(2),
            high=of(f"{name}_high").cast(float),
        ).join(capacities.select("sector", capacity=name).drop_nulls(), on="sector", maintain_order="left")
        for name, of in measures.items()
    ]
    return pl.concat(parts)


def hotspots(loads: pl.DataFrame) -> pl.DataFrame:
    """Unbroken runs of periods over capacity. An ``occupancy`` that is over only at its high end is possible."""
    is_over = pl.col("load") > pl.col("capacity")
    may_be = is_over | ((pl.col("measure") == "occupancy") & (pl.col("high") > pl.col("capacity")))
    return (
        loads.with_columns(run=pl.struct("sector", "measure", over=may_be).rle_id())
        .filter(may_be)
        .group_by("run", maintain_order=True)
        .agg(
            pl.col("sector", "start").first(),
            pl.col("end").last(),
            pl.col("measure").first(),
            pl.col("load").max(),
            pl.col("capacity").first(),
            outlook=pl.when(is_over.any()).then(pl.lit("expected")).otherwise(pl.lit("possible")),
        )
        .drop("run")
        .sort("start", "sector", "measure")
    )


def read_configurations(source: Source, sectors: list[str]) -> pl.DataFrame:
    """A row for each ``configuration``, ``position`` and index of a ``sector`` that it works."""
    given = Columns.read(source, "the configurations")
    texts = (
        given.text("configuration", "config"),
        given.text("position", required=False),
        given.text("sectors", "sector"),
    )
    index = {name: number for number, name in enumerate(sectors)}
    rows = []
    for row, (configuration, position, text) in enumerate(zip(*texts, strict=True), 1):
        members = (
            [text]
            if text in index
            else [
                each.strip() for each in re.split(r"[+,;|]" if re.search(r"[+,;|]", text) else r"\s+", text)
            ]
        )
        if unknown := [name for name in members if name not in index]:
            raise InputError(f"{given.where}, row {row}: the airspace has no sector {named(unknown)}")
        rows += [(configuration, position or "+".join(members), index[name]) for name in members]
    if not rows:
        raise InputError(f"{given.where}: holds no configuration")
    table = pl.DataFrame(rows, ["configuration", "position", "sector"], orient="row")
    everything = sorted(set(table["sector"]))
    for (name,), part in table.group_by("configuration", maintain_order=True):
        if sorted(part["sector"]) != everything:
            wrong = [sectors[each] for each in everything if (part["sector"] == each).sum() != 1]
            raise InputError(
                f"{given.where}: configuration {name} must work each sector once, and not so {named(wrong)}"
            )
    shapes = (
        table.group_by("configuration", "position")
        .agg(pl.col("sector").sort())
        .unique(["position", "sector"])
    )
    if len(twice := shapes.filter(pl.col("position").is_duplicated())["position"].unique().sort()):
        raise InputError(f"{given.where}: {named(twice)} must work the same sectors in every configuration")
    return table


def read_staffing(source: Source, periods: Periods, options: ReadOptions | None) -> Array:
    """The fewest positions staffed at any time in each period; no limit where the table says nothing."""
    staffed = np.full(periods.count, np.inf)
    if source is not None:
        given = Columns.read(source, "the staffing", options)
        edges = periods.edges_s
        for start, end, positions in zip(
            *given.period(), given.numbers("positions", "staffed", "staff"), strict=True
        ):
            during = (edges[:-1] < end) & (edges[1:] > start)
            staffed[during] = np.minimum(staffed[during], positions)
        if np.isinf(staffed).any():
            log.warning(
                "%s: says nothing of %d periods, which get no limit", given.where, np.isinf(staffed).sum()
            )
    return staffed


def in_positions(stays: pl.DataFrame, members: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The stays in each ``position`` of ``members``, and the positions' names.

    A flight that passes between the sectors of a position enters it once.
    """
    names = members["position"].unique(maintain_order=True)
    index = pl.col("position").replace_strict(names, np.arange(len(names)))
    worked = stays.join(members.select("sector", index), on="sector").with_columns(
        sector="position", path=pl.struct("flight_id", "alternative").rank("dense")
    )
    return crossing.merged(worked.drop("position")), names


def with_positions(capacities: pl.DataFrame, members: pl.DataFrame, sectors: list[str]) -> pl.DataFrame:
    """A position with no capacity of its own takes the lowest of its sectors'."""
    named_members = members.with_columns(sector=pl.Series(sectors)[members["sector"]])
    lowest = (
        named_members.join(capacities, on="sector")
        .group_by(sector="position")
        .agg(pl.col("entries", "occupancy").min())
    )
    return pl.concat([capacities, lowest]).unique("sector", keep="first", maintain_order=True)


def overlaid(capacities: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """Each capacity that the first table gives, and otherwise the second's."""
    both = pl.concat([capacities, others])
    return both.group_by("sector", maintain_order=True).agg(pl.all().first(ignore_nulls=True))


def compare(
    stays: pl.DataFrame,
    sectors: list[str],
    configurations: pl.DataFrame,
    capacities: pl.DataFrame,
    staffed: Array,
    periods: Periods,
    clock_spread_s: float,
) -> pl.DataFrame:
    """Each configuration in each period."""
    members = configurations.unique(["position", "sector"], maintain_order=True)
    worked, names = in_positions(stays, members)
    counts = count(worked, names.to_list(), periods, clock_spread_s)
    limits = with_positions(capacities, members, sectors)
    if len(unlimited := names.filter(~names.is_in(limits["sector"].implode()))):
        raise InputError(f"no capacity is given for {named(unlimited)}, nor for any sector there")
    loads = against(counts, limits, periods.step_s).rename({"sector": "position"})
    by_position = loads.group_by("position", "start").agg(
        overload=(pl.col("load") - pl.col("capacity")).clip(0).max(),
        use=(pl.col("load") / pl.col("capacity").clip(1e-3)).max(),
    )
    when = pl.DataFrame(
        {
            "start": to_times(periods.edges_s[:-1] * 1000),
            "end": to_times(periods.edges_s[1:] * 1000),
            "staffed": pl.Series(staffed).replace(np.inf, None).cast(pl.Int32),
        }
    )
    compared = (
        configurations.unique(["configuration", "position"], maintain_order=True)
        .join(by_position, on="position", maintain_order="left")
        .group_by("start", "configuration", maintain_order=True)
        .agg(
            positions=pl.len().cast(pl.Int32),
            overload=pl.col("overload").sum().round(2),
            busiest=pl.col("position").get(pl.col("use").arg_max()),
            highest_use=pl.col("use").max().round(2),
        )
    )
    compared = when.join(compared, on="start", maintain_order="left_right")
    return compared.with_columns(possible=(pl.col("positions") <= pl.col("staffed")).fill_null(True))


def opening_scheme(comparison: pl.DataFrame, step_s: int) -> pl.DataFrame:
    """The cheapest sequence of the configurations that can be staffed, by dynamic programming."""
    options = max(comparison["configuration"].n_unique(), 1)
    an_hour = comparison.select(
        OVERLOAD_COST * pl.col("overload") + POSITION_COST * pl.col("positions")
    ).to_series()
    cost = np.where(comparison["possible"], an_hour.to_numpy() * step_s / 3600, np.inf).reshape(-1, options)
    if len(short := np.flatnonzero(np.isinf(cost).all(axis=1))):
        row = comparison.row(int(short[0]) * options, named=True)
        raise InputError(
            f"no configuration can be worked with the {row['staffed']} positions at {row['start']:%Y-%m-%d %H:%M}"
        )
    for period in range(1, len(cost)):
        cost[period] += np.minimum(cost[period - 1], cost[period - 1].min() + CHANGE_COST)
    chosen = cost.argmin(axis=1)
    for period in range(len(cost) - 2, -1, -1):
        if cost[period, chosen[period + 1]] <= cost[period].min() + CHANGE_COST:
            chosen[period] = chosen[period + 1]
    scheme: pl.DataFrame = comparison[np.arange(len(cost)) * options + chosen]
    return (
        scheme.group_by(run=pl.col("configuration").rle_id(), maintain_order=True)
        .agg(
            pl.col("start").first(),
            pl.col("end").last(),
            pl.col("configuration", "positions").first(),
            pl.col("staffed").min(),
            pl.col("overload", "highest_use").max(),
        )
        .drop("run")
    )
