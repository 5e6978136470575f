"""The thread that runs a feed's cycles, and the newest result, which any thread may read."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import polars as pl

from foretrack.anomaly.monitor import Monitor
from foretrack.feeds.feed import Batch, Feed, FeedStatus
from foretrack.feeds.replay import Playback, Replay
from foretrack.flow.priority import right_of_way
from foretrack.forecast.forecaster import Forecaster
from foretrack.live.failures import FAILURES, report
from foretrack.live.history import History
from foretrack.live.picture import Picture
from foretrack.live.sky import Sky

if TYPE_CHECKING:
    from foretrack.live.recording import Recorder
    from foretrack.live.webhook import Webhook

PERIOD_S = 1.0
# However often a replay is steered, and however long cycles take, requests get this long between cycles.
SHORTEST_REST_S = 0.05
STUCK_S = 120
MOST_FAILURES_IN_A_ROW = 3
CLOSING_PATIENCE_S = 10
_ALERT_KEY = ("flight_id", "kind", "raised_at")


@dataclass(frozen=True)
class Snapshot:
    """``run`` counts the jumps of the clock. ``error`` says what failed in this cycle."""

    status: FeedStatus
    playback: Playback | None = None
    picture: Picture | None = None
    cycle: int = 0
    run: int = 0
    error: str | None = None
    seconds: float = 0


class Watch:
    """Runs cycles while it is entered. Whoever opened the feed, history, recorder and webhook closes them."""

    def __init__(
        self,
        feed: Feed,
        forecaster: Forecaster,
        monitor: Monitor,
        history: History,
        recorder: "Recorder | None" = None,
        webhook: "Webhook | None" = None,
    ) -> None:
        self.feed, self.forecaster, self.monitor = feed, forecaster, monitor
        self.history, self.recorder, self.webhook = history, recorder, webhook
        self.snapshot = Snapshot(feed.status(), self._playback())
        self.failed_cycles = self.alerts_version = self._failures_in_a_row = 0
        self._sky = Sky(forecaster, monitor)
        self._unsaved: pl.DataFrame | None = None
        self._errors: list[str] = []
        self._cycled_at = time.monotonic()
        self._woken, self._stopped = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="watch", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self.wake()
        self._thread.join(CLOSING_PATIENCE_S)

    def wake(self) -> None:
        """Run the next cycle now, so that a seek or an acknowledgement shows at once."""
        self._woken.set()

    @property
    def problem(self) -> str | None:
        """Why this watch cannot be relied on, if so. A dead feed shows in the feed's own status."""
        if (silent_s := time.monotonic() - self._cycled_at) > STUCK_S:
            return f"no cycle has ended for {silent_s:.0f} s"
        return self.snapshot.error

    @right_of_way()
    def cycle(self) -> None:
        """A step that fails costs only itself and the steps that need its result."""
        began, before, self._errors = time.monotonic(), self.snapshot, []
        after = before
        with self._step("reading the feed"):
            batch = self.feed.take()
            after = replace(before, status=self.feed.status(), playback=self._playback())
            with self._step("recording"):
                if self.recorder:
                    self.recorder.add(batch)
            with self._step("monitoring"):
                after = replace(after, picture=self._advance(batch), run=before.run + batch.restart)
        with self._step("storing alerts"):
            self._save_alerts()
        self.failed_cycles += bool(self._errors)
        self._errors += [part.problem for part in (self.recorder, self.webhook) if part and part.problem]
        self._cycled_at = time.monotonic()
        error = "; ".join(self._errors) or None
        self.snapshot = replace(after, cycle=before.cycle + 1, error=error, seconds=self._cycled_at - began)

    def _run(self) -> None:
        while not self._stopped.is_set():
            self._woken.clear()
            self.cycle()
            self._stopped.wait(SHORTEST_REST_S)
            self._woken.wait(PERIOD_S - SHORTEST_REST_S - self.snapshot.seconds)
        if self.recorder:
            # For the fixes that came since the last cycle.
            self.cycle()

    def _advance(self, batch: Batch) -> Picture:
        shown = self.snapshot.picture
        if shown and shown.now_ms == batch.now_ms and batch.tracks.is_empty() and not batch.restart:
            return shown
        if self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW:
            # What the sky holds may itself be the cause.
            self._sky, self._failures_in_a_row = Sky(self.forecaster, self.monitor), 0
        self._failures_in_a_row += 1
        picture = self._sky.advance(batch)
        self._failures_in_a_row = 0
        self.alerts_version += batch.restart
        if self._unsaved is not None:
            both = pl.concat([self._unsaved, picture.alerts], how="diagonal_relaxed")
            self._unsaved = both.unique(_ALERT_KEY, keep="last", maintain_order=True)
        elif picture.alerts.height:
            self._unsaved = picture.alerts
        return picture

    def _save_alerts(self) -> None:
        """What a full disk refuses is offered again in the next cycle."""
        if self._unsaved is not None:
            self.history.save(self._unsaved, announce=self.webhook is not None)
            self._unsaved = None
            self.alerts_version += 1

    def _playback(self) -> Playback | None:
        return self.feed.playback() if isinstance(self.feed, Replay) else None

    @contextmanager
    def _step(self, doing: str) -> Iterator[None]:
        try:
            yield
        except FAILURES as error:
            self._errors.append(report(doing, error, self.snapshot.error))
