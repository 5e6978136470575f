"""Groups of flights that come close to one another."""

import numpy as np
import polars as pl

from foretrack import geo
from foretrack.airspace.paths import EARTH_RADIUS_NM, at
from foretrack.arrays import Array, spread_out
from foretrack.routes.trajectories import Trajectories
from foretrack.tracks.schema import to_times

STEP_S = 60
# Two flights close on each other by at most this in half a step.
REACH_NM = 10
# Flights on neighbouring levels may report 200 ft less than the 1,000 between them.
CLOSE_NM, CLOSE_FT = 10.0, 800.0
TICKS_AT_ONCE = 120


def sampled(trajectories: Trajectories, stays: pl.DataFrame) -> pl.DataFrame:
    """Where each best guess is at the start and end of each minute that it spends in a sector."""
    paths, stays = trajectories.paths, stays.filter(pl.col("alternative") == 0)
    first, last = ((stays[name].to_numpy() // STEP_S).astype(np.int64) for name in ("entry_s", "exit_s"))
    stay, rank = spread_out(last - first + 1)
    ticks = stays.select("flight_id", "path", "sector")[stay].with_columns(tick=first[stay] + rank)
    ticks = ticks.unique(["path", "tick"], keep="last", maintain_order=True)
    path, seconds = ticks["path"].to_numpy(), paths.values["seconds"]
    begins = np.fmin.reduceat(seconds, paths.first)
    lasts = np.nan_to_num(np.fmax.reduceat(seconds, paths.first) - begins)
    # One rising clock through all paths, so that one interpolation serves them all.
    zero = np.cumsum(lasts + 1) - lasts - 1
    clock = np.fmax.accumulate(np.nan_to_num(seconds - begins[paths.owner]) + zero[paths.owner])
    columns: dict[str, Array] = {}
    for end in (0, 1):
        since = (ticks["tick"].to_numpy() + end) * STEP_S - begins[path]
        places = np.interp(
            zero[path] + np.clip(since, 0, lasts[path]), clock, np.arange(len(clock), dtype=float)
        )
        position = paths.position_at(places) * EARTH_RADIUS_NM
        columns |= {
            f"{axis}{end}": position[:, number].astype(np.float32) for number, axis in enumerate("xyz")
        }
        columns[f"altitude{end}"] = at(paths.values["altitude"], places).astype(np.float32)
        columns[f"exists{end}"] = (since >= 0) & (since <= lasts[path])
    return ticks.with_columns(**columns).filter("exists0", "exists1").drop("path", "exists0", "exists1")


def _close_pairs(samples: pl.DataFrame, close_nm: float, close_ft: float) -> pl.DataFrame:
    """Rows ``a`` and ``b`` of two flights that are within both limits at one instant of a minute."""
    # SciPy is slow to load, and most counts ask for no clusters.
    from scipy.spatial import KDTree

    start, end = (samples.select(f"x{k}", f"y{k}", f"z{k}").to_numpy() for k in (0, 1))
    low, high = (samples[f"altitude{k}"].to_numpy() for k in (0, 1))
    reach_nm = close_nm + REACH_NM
    # With time as a fourth axis, the middles of different minutes are out of each other's reach.
    middles = np.column_stack([(start + end) / 2, samples["tick"].to_numpy() * 2 * reach_nm])
    a, b = KDTree(middles, balanced_tree=False).query_pairs(reach_nm, output_type="ndarray").T
    above, climb = low[a] - low[b], high[a] - high[b] - low[a] + low[b]
    with np.errstate(divide="ignore", invalid="ignore"):
        limits = (np.array([[-1], [1]]) * (close_ft - 1) - above) / climb
    since, until = np.maximum(limits.min(axis=0), 0), np.minimum(limits.max(axis=0), 1)
    a, b, since, until = (each[since <= until] for each in (a, b, since, until))
    apart = start[a] - start[b]
    closing = end[a] - end[b] - apart
    share = np.clip(-geo.dot(apart, closing) / np.maximum(geo.dot(closing, closing), 1e-6), since, until)
    nm = geo.length(apart + share[:, None] * closing)
    latitude, longitude = geo.to_degrees((start[a] + share[:, None] * (end[a] - start[a])).astype(float))
    found: pl.DataFrame = samples.select("sector", "tick", a="flight_id")[a].with_columns(
        b=samples["flight_id"][b], nm=nm, latitude=latitude, longitude=longitude
    )
    return found.filter(pl.col("nm") < close_nm)


def _components(a: Array, b: Array) -> Array:
    """A label for each link, shared by all links that are connected."""
    from scipy.sparse import coo_array, csgraph

    nodes = max(a.max(initial=0), b.max(initial=0)) + 1
    links = coo_array((np.ones(len(a), bool), (a, b)), (nodes, nodes))
    labels: Array = csgraph.connected_components(links, directed=False)[1]
    return labels[a]


def clusters(
    samples: pl.DataFrame, names: list[str], step_s: int, close_nm: float, close_ft: float
) -> pl.DataFrame:
    """Flights that are linked, within one period, by coming under ``close_nm`` and ``close_ft`` of each other."""
    blocks = samples.with_columns(block=pl.col("tick") // TICKS_AT_ONCE).partition_by("block") or [samples]
    pairs = pl.concat(_close_pairs(block, close_nm, close_ft) for block in blocks)
    period = pl.col("tick") * STEP_S // step_s
    nodes = pl.concat(pairs.select(period, flight=side) for side in "ab").select(
        pl.struct(pl.all()).rank("dense")
    )
    a, b = nodes.to_series().to_numpy().astype(np.int64).reshape(2, -1)
    found = (
        pairs.with_columns(cluster=_components(a, b))
        .group_by("cluster")
        .agg(
            pl.col("sector", "latitude", "longitude").get(pl.col("nm").arg_min()),
            start=pl.col("tick").min() * STEP_S,
            end=(pl.col("tick").max() + 1) * STEP_S,
            ids=pl.col("a").append(pl.col("b")).unique().sort(),
            closest_nm=pl.col("nm").min().cast(float).round(1),
        )
    )
    return found.select(
        start=to_times(found["start"].to_numpy() * 1000),
        end=to_times(found["end"].to_numpy() * 1000),
        sector=pl.Series(names)[found["sector"]],
        flights=pl.col("ids").list.len(),
        flight_ids=pl.col("ids").list.join(" "),
        closest_nm="closest_nm",
        latitude=pl.col("latitude").round(4),
        longitude=pl.col("longitude").round(4),
    ).sort("start", "flight_ids")
