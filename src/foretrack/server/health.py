"""Health, and figures for Prometheus."""

import time
from collections.abc import Iterator
from typing import get_args

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foretrack.feeds.feed import State
from foretrack.live.watch import Watch
from foretrack.server.service import Served, Service
from foretrack.server.wire import Health, SourceHealth

router = APIRouter(tags=["health"])

# A name that ends in _total is a counter.
FIGURES = {
    "healthy": "1 unless the feed is dead or a cycle, the recording or the webhook is failing.",
    "feed_up": "0 while the feed is dead or has not connected yet.",
    "feed_heard_timestamp_seconds": "When the feed was last heard.",
    "fixes_total": "Fixes that the feed gave.",
    "dropped_total": "Messages or rows that could not be used.",
    "late_fixes_total": "Fixes that came late or twice.",
    "aircraft": "Flights being tracked.",
    "open_alerts": "Flights with an open alert.",
    "cycles_total": "Cycles run.",
    "failed_cycles_total": "Cycles in which a step failed.",
    "cycle_seconds": "How long the last cycle took.",
    "recorded_fixes_total": "Fixes written by --record.",
    "webhook_delivered_total": "Alerts that the webhook took.",
}


def _watches(service: Service) -> dict[str, Watch]:
    """Posted files are left out: they come and go, and should page nobody."""
    return {source.id: source.watch for source in service.sources.values() if source.kind != "upload"}


def _problem(watch: Watch) -> str | None:
    status = watch.feed.status()
    dead = f"the feed is dead: {status.detail}" if status.state == "dead" else None
    return "; ".join(filter(None, (dead, watch.problem))) or None


@router.get("/health", responses={503: {"model": Health, "description": "A feed is dead, or a step fails."}})
async def health(service: Served, request: Request, response: Response) -> Health:
    """Needs no token, but gives the causes only to those who have it."""
    sources = []
    for name, watch in _watches(service).items():
        problem = _problem(watch)
        error = problem if request.state.admitted or not problem else "failing"
        sources.append(SourceHealth(id=name, state=watch.feed.status().state, error=error))
    is_failing = any(source.error for source in sources)
    response.status_code = 503 if is_failing else 200
    return Health(status="failing" if is_failing else "ok", sources=sources)


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(request: Request) -> Response:
    """In Prometheus's text format."""
    text = generate_latest(request.app.state.figures.registry)
    return Response(text, media_type="text/plain; version=0.0.4")


class Figures(Collector):
    def __init__(self, service: Service) -> None:
        self._service, self.registry = service, CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.requests = Histogram(
            "foretrack_request_seconds",
            "Time until the answer began.",
            ("route", "status"),
            registry=self.registry,
        )

    def collect(self) -> Iterator[Metric]:
        watches = _watches(self._service)
        values = {source: _figures(watch) for source, watch in watches.items()}
        for name, meaning in FIGURES.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"foretrack_{name}", meaning, labels=["source"])
            for source, figures in values.items():
                if (value := figures[name]) is not None:
                    family.add_metric([source], value)
            yield family
        states = GaugeMetricFamily(
            "foretrack_feed_state", "1 for the feed's state.", labels=["source", "state"]
        )
        for source, watch in watches.items():
            for state in get_args(State):
                states.add_metric([source, state], watch.feed.status().state == state)
        yield states
        yield GaugeMetricFamily("foretrack_streams", "Open streams of the picture.", self._service.streams)


def _figures(watch: Watch) -> dict[str, float | None]:
    status, snapshot, picture = watch.feed.status(), watch.snapshot, watch.snapshot.picture
    return {
        "healthy": _problem(watch) is None,
        "feed_up": status.state not in ("dead", "connecting"),
        "feed_heard_timestamp_seconds": status.heard_ms and status.heard_ms / 1000,
        "fixes_total": status.fixes,
        "dropped_total": status.dropped,
        "late_fixes_total": picture.late if picture else None,
        "aircraft": picture.aircraft.height if picture else None,
        "open_alerts": picture.aircraft["alert"].count() if picture else None,
        "cycles_total": snapshot.cycle,
        "failed_cycles_total": watch.failed_cycles,
        "cycle_seconds": snapshot.seconds,
        "recorded_fixes_total": watch.recorder.fixes if watch.recorder else None,
        "webhook_delivered_total": watch.webhook.delivered if watch.webhook else None,
    }


class Timing:
    """Labels by a route's pattern, never by a client's text, so the number of series is bounded."""

    def __init__(self, app: ASGIApp, figures: Figures) -> None:
        self._app, self._requests = app, figures.requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def send_timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "") or "other"
                self._requests.labels(route, message["status"]).observe(time.perf_counter() - began)
            await send(message)

        await self._app(scope, receive, send_timed)
