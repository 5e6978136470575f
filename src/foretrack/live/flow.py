"""Keeping the load current, from watched files, posted updates and live forecasts.

Nothing here runs in the live cycle. Readers take a ``Snapshot``, which no later change touches.
"""

import threading
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from foretrack.airspace.volumes import Airspace, AirspaceSource
from foretrack.errors import InputError
from foretrack.flow.capacity import NO_CAPACITIES, read_capacities
from foretrack.flow.demand import Forecast, Planned
from foretrack.flow.plans import NO_RESERVATIONS, Change, Plans, reservation_rows
from foretrack.flow.rollout import Rollout
from foretrack.flow.stays import check_clocks
from foretrack.live.picture import Picture
from foretrack.live.reloading import Watched
from foretrack.readers import ReadOptions, Source
from foretrack.readers.sources import is_path, listed
from foretrack.routes.flights import Flights
from foretrack.routes.plans import read_traffic
from foretrack.routes.predictor import RoutePredictor

POLL_S = 1.0
FORECAST_S = 1800
HORIZONS_S = np.arange(0, FORECAST_S + 1, 60, dtype=np.int32)
# A count from forecasts is reused for this long.
FRESH_S = 4.0
# Polling and counting forecasts each slow down where they would take over this share of a core.
MOST_BUSY = 0.1
MOST_SOURCES_KEPT = 8
MOST_POSTED_FLIGHTS = 200_000
MOST_RESERVATIONS = 100_000

Part = Literal["sectors", "capacities", "areas"]


@dataclass(frozen=True)
class FlowSources:
    """Plans, flights, reservations and capacities are watched where they are paths."""

    sectors: Airspace | None = None
    plans: Source = None
    flights: Source = None
    reservations: Source = None
    areas: Airspace | AirspaceSource | None = None
    capacities: Source = None
    predict_for: Sequence[str] | None = None
    illustrative: Sequence[Part] = ()


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The flights and areas that were ``posted`` ignore the files. ``held_back`` are those changed there since."""

    plans: Plans
    capacities: pl.DataFrame = field(default_factory=NO_CAPACITIES.clear)
    posted_flights: frozenset[str] = frozenset()
    posted_areas: frozenset[str] = frozenset()
    held_back: frozenset[str] = frozenset()
    revision: int = 0

    @cached_property
    def predicted(self) -> Planned:
        return Planned(self.plans, keep_plans=False)

    @cached_property
    def planned(self) -> Planned:
        return Planned(self.plans, keep_plans=True)


class Flow:
    """The files are read at once. Within ``with``, a thread predicts their flights and then watches them."""

    def __init__(
        self, sources: FlowSources, predictor: RoutePredictor, options: ReadOptions | None = None
    ) -> None:
        if sources.sectors is None and any(
            map(_given, (sources.plans, sources.reservations, sources.capacities))
        ):
            raise InputError("--plans, --reservations and --capacities need --sectors")
        self.sources, self.predictor, self._options = sources, predictor, options
        self.areas = None if sources.areas is None else Airspace.of(sources.areas)
        rollout = Rollout.parse(sources.predict_for or [])
        self.snapshot = Snapshot(
            Plans(sources.sectors or Airspace([]), predictor, self.areas, rollout=rollout)
        )
        self.is_loading = _given(sources.plans)
        self._filed: Flights | None = None
        self._digests: dict[str, int] = {}
        self._filed_reservations = NO_RESERVATIONS
        self._writing, self._forecasting = threading.RLock(), threading.Lock()
        self._forecasts: dict[Hashable, tuple[float, int, Forecast]] = {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="flow", daemon=True)
        # Reservations come first, so that the plans are predicted once.
        roles: list[tuple[str, list[Source], Callable[[], Any], Callable[[Any], None]]] = [
            (
                "capacities",
                [sources.capacities],
                lambda: read_capacities(sources.capacities),
                self._use_capacities,
            ),
            (
                "reservations",
                [sources.reservations],
                lambda: reservation_rows(sources.reservations, self.areas, options),
                self._use_reservations,
            ),
            ("plans", [sources.plans, sources.flights], self._read_plans, self._use_plans),
        ]
        self._uses = [
            (Watched(role, [*filter(is_path, listed(parts))], read), use)
            for role, parts, read, use in roles
            if _given(parts[0])
        ]
        self.files = [watched for watched, _ in self._uses]
        if not self.is_loading:
            self._deliver()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def refresh(self) -> None:
        """Look at the files once."""
        with self._writing:
            for watched in self.files:
                watched.poll()
            self._deliver()

    def update(self, change: Change) -> None:
        """Apply all of a change, or nothing. What it names stays so, whatever the files say, until ``release``."""
        with self._writing:
            self._deliver()
            now = self.snapshot
            flights = now.posted_flights.union(change.flight_ids)
            if len(flights) > MOST_POSTED_FLIGHTS:
                raise InputError(f"over {MOST_POSTED_FLIGHTS:,} flights would be held; release some first")
            plans = now.plans.changed(change)
            if plans.reservations.height > MOST_RESERVATIONS:
                raise InputError(f"that makes over {MOST_RESERVATIONS:,} reservations; free some areas first")
            areas = now.posted_areas.union(change.area_names(plans.areas))
            held_back = now.held_back.difference(change.flight_ids, change.area_names(plans.areas))
            self._publish(plans=plans, posted_flights=flights, posted_areas=areas, held_back=held_back)

    def release(self, flights: Sequence[str] | None = None, areas: Sequence[str] | None = None) -> None:
        """Return these flights and areas, or with neither all, to what the files say."""
        with self._writing:
            now, everything = self.snapshot, flights is None and areas is None
            ids = now.posted_flights if everything else now.posted_flights.intersection(flights or ())
            names = Change(free=areas or ()).area_names(now.plans.areas)
            kept_areas = frozenset[str]() if everything else now.posted_areas.difference(names)
            plans = self._with_filed(self._with_filed_reservations(now.plans, kept_areas), ids)
            self._publish(
                plans=plans,
                posted_flights=now.posted_flights - ids,
                posted_areas=kept_areas,
                held_back=now.held_back - ids - (now.posted_areas - kept_areas),
            )

    def roll_out(self, rollout: Rollout) -> None:
        with self._writing:
            self._publish(plans=replace(self.snapshot.plans, rollout=rollout))

    def forecast(self, picture: Picture, key: Hashable = None) -> tuple[Forecast, int]:
        """The traffic of recent forecasts, and when they were issued. ``key`` tells runs of pictures apart."""
        with self._forecasting:
            until, now_ms, found = self._forecasts.pop(key, (0.0, None, None))
            if found is None or now_ms is None or (time.monotonic() > until and now_ms != picture.now_ms):
                began, now_ms = time.monotonic(), picture.now_ms
                airborne = picture.aircraft.filter(~pl.col("onground").fill_null(False))
                forecasts = picture.forecasts(HORIZONS_S).join(airborne, on="flight_id", how="semi")
                placed = forecasts.filter(pl.col("altitude").is_not_null(), pl.len().over("flight_id") > 1)
                found = Forecast(self.snapshot.plans.airspace, placed, airborne)
                until = began + max(FRESH_S, (time.monotonic() - began) / MOST_BUSY)
            kept = list(self._forecasts.items())[1 - MOST_SOURCES_KEPT :]
            self._forecasts = dict([*kept, (key, (until, now_ms, found))])
            return found, now_ms

    def _watch(self) -> None:
        wait_s = 0.0
        while not self._stop.wait(wait_s):
            began, before = time.thread_time(), self.snapshot
            self.refresh()
            # A folder of very many files is looked at less often.
            wait_s = max(POLL_S, (time.thread_time() - began) / MOST_BUSY * (self.snapshot is before))

    def _deliver(self) -> None:
        for watched, use in self._uses:
            watched.deliver(use)
        self.is_loading = False

    def _publish(self, **changes: Any) -> None:
        self.snapshot = replace(self.snapshot, revision=self.snapshot.revision + 1, **changes)

    def _read_plans(self) -> Flights:
        sources = self.sources
        read = read_traffic(sources.plans, sources.flights, self.predictor.navigation, self._options, True)
        flights = read.flights()
        check_clocks(flights.table["flight_id"], flights.has_clock)
        return flights.take(np.flatnonzero(flights.has_clock))

    def _use_capacities(self, capacities: pl.DataFrame) -> None:
        self._publish(capacities=capacities)

    def _use_reservations(self, rows: pl.DataFrame) -> None:
        differing = pl.concat([rows.unique(), self._filed_reservations.unique()]).unique(keep="none")
        now, self._filed_reservations = self.snapshot, rows
        self._publish(
            plans=self._with_filed_reservations(now.plans, now.posted_areas),
            held_back=now.held_back | now.posted_areas.intersection(differing["area"]),
        )

    def _use_plans(self, flights: Flights) -> None:
        now, digests, self._filed = self.snapshot, _digests(flights), flights
        changed = frozenset(name for name, _ in digests.items() ^ self._digests.items())
        plans = self._with_filed(now.plans, changed - now.posted_flights)
        self._digests = digests
        self._publish(plans=plans, held_back=now.held_back | (changed & now.posted_flights))

    def _with_filed_reservations(self, plans: Plans, posted: frozenset[str]) -> Plans:
        is_posted = pl.col("area").is_in(list(posted))
        return plans.with_reservations(
            pl.concat([self._filed_reservations.filter(~is_posted), plans.reservations.filter(is_posted)])
        )

    def _with_filed(self, plans: Plans, ids: frozenset[str]) -> Plans:
        """These flights as the files have them. Those that the files lack are gone."""
        filed = self._filed
        if filed is not None:
            rows = np.flatnonzero(filed.table["flight_id"].is_in(list(ids)))
            filed = filed.take(rows) if len(rows) else None
        return plans.with_flights(filed, list(ids.difference(filed.table["flight_id"] if filed else ())))


def _given(source: Source) -> bool:
    return source is not None and bool(listed(source))


def _digests(flights: Flights) -> dict[str, int]:
    """A number for each flight that changes with its plan or details."""
    paths = flights.plans
    rank = np.arange(len(paths.owner)) - paths.first[paths.owner]
    points = pl.DataFrame({"rank": rank, **dict(zip("xyz", paths.position.T, strict=True)), **paths.values})
    summed = (
        np.add.reduceat(points.hash_rows().to_numpy(), paths.first) + flights.table.hash_rows().to_numpy()
    )
    return dict(zip(flights.table["flight_id"], summed.tolist(), strict=True))
