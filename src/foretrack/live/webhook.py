"""Posting new alerts to a URL. The history is the outbox, so a restart loses none."""

import hashlib
import logging
import threading

import httpx
import msgspec

from foretrack.feeds import web
from foretrack.feeds.listener import THREAD_NAME, Outage
from foretrack.live.history import Alert, History, HistoryError, Outcome

log = logging.getLogger(__name__)

LOOK_EVERY_S = 0.25
WAITS_S = (1.0, 300.0)
# These refuse the alert itself. Sending it again would only hold up the ones behind it.
_FINAL = (400, 409, 413, 422)


class Webhook:
    """Sends what ``history.save(..., announce=True)`` has queued, in order. ``problem`` is safe to show."""

    def __init__(self, url: str, history: History) -> None:
        self._url, self._history = web.web_address(url, "the webhook"), history
        self.problem, self.delivered = "", 0
        self._unsettled: tuple[int, Outcome] | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name=THREAD_NAME, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Waits for a request that is under way, so that its alert is not sent again."""
        self._stop.set()
        self._thread.join(timeout=web.TIMEOUT_S)

    def _run(self) -> None:
        wait_s, next_wait_s = 0.0, WAITS_S[0]
        with web.new_client() as client:
            while not self._stop.wait(wait_s):
                try:
                    wait_s, next_wait_s = 0 if self._send_next(client) else LOOK_EVERY_S, WAITS_S[0]
                except (Outage, HistoryError) as error:
                    self._report(f"{error}; alerts wait, and are sent later")
                    wait_s = max(next_wait_s, error.wait_s if isinstance(error, Outage) else 0)
                    next_wait_s = min(2 * next_wait_s, WAITS_S[1])

    def _send_next(self, client: httpx.Client) -> bool:
        # While the history cannot be written, an alert that has gone out must not go out again.
        if self._unsettled is None:
            if (alert := self._history.next_undelivered()) is None:
                return False
            self._unsettled = alert.id, self._post(client, alert)
        self._history.settle(*self._unsettled)
        if self._unsettled[1] == "delivered":
            self.problem, self.delivered = "", self.delivered + 1
        self._unsettled = None
        return True

    def _post(self, client: httpx.Client, alert: Alert) -> Outcome:
        key = hashlib.sha256(msgspec.json.encode([alert.flight_id, alert.kind, alert.raised_at])).hexdigest()
        headers = {"Content-Type": "application/json", "Idempotency-Key": key[:32]}
        try:
            with web.request(client, "POST", self._url, content=msgspec.json.encode(alert), headers=headers):
                return "delivered"
        except web.Refusal as refusal:
            if refusal.status not in _FINAL:
                raise
            self._report(f"{refusal}; alert {alert.id} is not sent again")
            return "refused"

    def _report(self, problem: str) -> None:
        problem = f"the webhook failed: {problem}"
        if problem != self.problem:
            log.warning("%s", problem)
        self.problem = problem
