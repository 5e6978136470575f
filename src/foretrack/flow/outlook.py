"""The load of a few hours against capacity, the flights behind it, and what a change would do to both."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.airspace.reservations import Reservations
from foretrack.errors import InputError
from foretrack.flow import capacity
from foretrack.flow.counts import Periods, count
from foretrack.flow.demand import NO_CROSSINGS, Demand, Detoured, Planned, best
from foretrack.flow.plans import Change, Plans, reservation_rows
from foretrack.routes.flights import named
from foretrack.routes.trajectories import Trajectories
from foretrack.tracks.schema import to_times

MOST_COUNTS = 500_000
MOST_FLIGHTS_LISTED = 300
# Stays that differ by less are the same.
SAME_S = 1


@dataclass(frozen=True)
class Outlook:
    """``positions`` has the ``sectors`` and the capacities of each ``sector`` of the counts."""

    positions: pl.DataFrame
    counts: pl.DataFrame
    hotspots: pl.DataFrame


def check_size(periods: Periods, sectors: int) -> None:
    if periods.count * sectors > MOST_COUNTS:
        raise InputError(f"that makes over {MOST_COUNTS:,} counts; ask for longer periods or a shorter time")


def members_of(names: list[str], merged: Sequence[Sequence[str]]) -> pl.DataFrame:
    """The ``position`` of each ``sector``, by index. A sector that is not merged is a position of its own."""
    listed = pl.Series([name for group in merged for name in group], dtype=pl.String)
    if len(unknown := listed.filter(~listed.is_in(names))):
        raise InputError(f"the airspace has no sector {named(unknown)}")
    if len(twice := listed.filter(listed.is_duplicated()).unique()):
        raise InputError(f"a sector can be merged once, and not so {named(twice)}")
    position = {name: "+".join(group) for group in merged for name in group}
    return pl.DataFrame(
        {"position": [position.get(name, name) for name in names], "sector": range(len(names))}
    )


def outlook(
    demand: Demand,
    periods: Periods,
    capacities: pl.DataFrame,
    merged: Sequence[Sequence[str]] = (),
    tried: pl.DataFrame = capacity.NO_CAPACITIES,
) -> Outlook:
    """The ``tried`` capacities, of sectors or positions, stand in for the usual ones."""
    sectors = demand.airspace.names
    # The first period's hourly entries need the hour before it.
    lead = round(3600 / periods.step_s)
    counted = Periods(periods.start_s - lead * periods.step_s, periods.step_s, periods.count + lead)
    check_size(counted, len(sectors))
    members, stays, names = members_of(sectors, merged), demand.stays, pl.Series(sectors)
    if unknown := sorted({*tried["sector"]} - {*sectors, *members["position"]}):
        raise InputError(f"a capacity is given for {named(unknown)}, which is no sector or position")
    if merged:
        # A stay that began long before may run on through the position, so whole flights are kept.
        stays = stays.filter(pl.col("flight_id").is_in(counted.near(stays)["flight_id"].implode()))
        stays, names = capacity.in_positions(stays, members)
    counts = count(counted.near(stays), names.to_list(), counted)
    limits = capacity.overlaid(tried.filter(pl.col("sector").is_in(sectors)), capacities)
    limits = capacity.overlaid(tried, capacity.with_positions(limits, members, sectors))
    is_shown = pl.col("start").dt.epoch("s") >= periods.start_s
    positions = (
        members.group_by(name="position", maintain_order=True)
        .agg(sectors=pl.lit(pl.Series(sectors)).gather("sector"))
        .rename({"name": "sector"})
        .join(limits, on="sector", how="left", maintain_order="left")
    )
    return Outlook(
        positions,
        with_hourly_entries(counts, periods.step_s).filter(is_shown),
        capacity.hotspots(capacity.against(counts, limits, periods.step_s).filter(is_shown)),
    )


def with_hourly_entries(counts: pl.DataFrame, step_s: int) -> pl.DataFrame:
    return counts.with_columns(hourly_entries=capacity.hourly("entries", step_s).round(2).abs())


@dataclass(frozen=True)
class Effect:
    """What a change does. ``moved`` are the flights whose sectors or times it alters.

    ``crossing`` are those whose best guess was through an area during the change's reservations, and
    ``still_crossing`` those whose best guess is.
    """

    before: Demand
    after: Demand
    moved: list[str]
    crossing: list[str]
    still_crossing: list[str]


def effect_of(change: Change, plans: Plans, before: Demand, detour: bool = False) -> Effect:
    """With ``detour``, routes through the change's reservations go round them."""
    if before.basis == "forecasts" and change.flight_ids:
        raise InputError("forecasts have no plans to change")
    areas, reserved, was = plans.areas_with(change), None, NO_CROSSINGS
    if change.reservations is not None:
        reserved = Reservations(reservation_rows(change.reservations, areas), areas or [])
        was = before.through(reserved)
    if before.basis == "forecasts":
        change.area_names(areas)
        after = before
    else:
        changed = plans.changed(change, _ids(was))
        after = before if changed is plans else Planned(changed, before.basis == "plans")
    now = was
    if reserved and after is not before:
        # A flight that was clear of the area can enter it only if it is refiled, or other reservations sway it.
        is_all = plans.predictor.setting.model.knows_reservations or plans.reservations.height
        ids = [*_ids(was), *change.flight_ids]
        known = after.details.filter(pl.col("flight_id").is_in(ids))["flight_id"].to_list()
        now = after.through(reserved, None if is_all else known)
    if reserved and detour and now.height:
        after = Detoured(after, _ids(now), reserved)
        now = after.through(reserved, _ids(now))
    moved = [] if after is before else _moved(before, after)
    return Effect(before, after, moved, _ids(was.filter(alternative=0)), _ids(now.filter(alternative=0)))


def _ids(table: pl.DataFrame) -> list[str]:
    return table["flight_id"].unique(maintain_order=True).to_list()


def _moved(before: Demand, after: Demand) -> list[str]:
    old, new = (
        each.stays.filter(alternative=0).select(
            "flight_id",
            "sector",
            "entry_s",
            "exit_s",
            turn=pl.col("entry_s").rank("ordinal").over("flight_id", "sector"),
        )
        for each in (before, after)
    )
    both = old.join(new, on=["flight_id", "sector", "turn"], how="full", coalesce=True)
    apart_s = pl.max_horizontal(
        (pl.col(name) - pl.col(f"{name}_right")).abs() for name in ("entry_s", "exit_s")
    )
    return both.filter((apart_s > SAME_S).fill_null(True))["flight_id"].unique().sort().to_list()


def flights_in(demand: Demand, sectors: Sequence[str], start_s: float, end_s: float) -> pl.DataFrame:
    """The flights whose best guesses are in any of these sectors at any of that time, by time of entry."""
    members_of(demand.airspace.names, [sectors])
    indexes = [demand.airspace.names.index(name) for name in sectors]
    stays = demand.stays.filter(pl.col("sector").is_in(indexes), alternative=0)
    stays, _ = capacity.in_positions(stays, pl.DataFrame({"position": "", "sector": indexes}))
    stays = stays.filter(pl.col("entry_s") < end_s, pl.col("exit_s") > start_s).sort("entry_s", "flight_id")
    stays = stays.unique("flight_id", keep="first", maintain_order=True)
    return stays.select(
        "flight_id",
        entered_at=to_times(stays["entry_s"].to_numpy().round() * 1000),
        left_at=to_times(stays["exit_s"].to_numpy().round() * 1000),
        entry_altitude=pl.col("entry_altitude").round(),
        exit_altitude=pl.col("exit_altitude").round(),
    )


def side_by_side(effect: Effect, plans: Plans, ids: list[str]) -> pl.DataFrame:
    """Each flight's details, and its ``planned``, ``predicted`` and ``changed`` lines, where it has them.

    ``apart_nm`` is the farthest that the prediction strays from the plan.
    """
    table = pl.DataFrame({"flight_id": ids}, {"flight_id": pl.String})
    details = pl.concat([effect.after.details, effect.before.details]).unique("flight_id", keep="first")
    parts = [details.select("flight_id", "callsign", "typecode", "origin", "destination")]

    def among(demand: Demand) -> list[str]:
        return table.join(demand.details, on="flight_id", how="semi", maintain_order="left")[
            "flight_id"
        ].to_list()

    if known := among(effect.before):
        shown = Planned(plans, keep_plans=False) if effect.before.basis == "plans" else effect.before
        predicted = best(shown.routes(known), known)
        parts.append(_lines(predicted, "predicted").hstack(predicted.about.select("source", "note")))
        if plans.flown and effect.before.basis != "forecasts":
            planned = plans.flown.routes(known, keep_plans=True).in_order_of(pl.Series(known))
            apart = planned.paths.distance_from(predicted.paths.owner, predicted.paths.position)
            farthest = np.maximum.reduceat(apart, predicted.paths.first).round(1)
            parts.append(_lines(planned, "planned").with_columns(apart_nm=farthest))
    differ = {*effect.moved} | ({*effect.crossing} - {*effect.still_crossing})
    if changed := [name for name in among(effect.after) if name in differ]:
        parts.append(_lines(best(effect.after.routes(changed), changed), "changed"))
    for part in parts:
        table = table.join(part, on="flight_id", how="left", maintain_order="left")
    return table


def _lines(routes: Trajectories, name: str) -> pl.DataFrame:
    latitude, longitude = geo.to_degrees(routes.paths.position)
    points = pl.DataFrame({"row": routes.paths.owner, name: np.stack([longitude, latitude], axis=1).round(4)})
    lines = points.group_by("row", maintain_order=True).agg(name)
    return routes.about.select("flight_id").hstack(lines.select(name))
