"""Alerts and their acknowledgements, kept in SQLite."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

import polars as pl

from foretrack.errors import ForetrackError, InputError
from foretrack.files import check_writable
from foretrack.units import Instant, instant

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"FTRK")
LARGEST_PAGE = 10_000

Outcome = Literal["delivered", "refused"]

_EPOCH, _MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_LARGEST_INTEGER = 2**63 - 1
# Times are epoch microseconds. ``delivery`` is null for an alert that was never meant for a webhook.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    flight_id TEXT NOT NULL, kind TEXT NOT NULL, raised_at INTEGER NOT NULL, ended_at INTEGER NOT NULL,
    callsign TEXT, score REAL, reason TEXT, latitude REAL, longitude REAL, altitude REAL,
    acknowledged_at INTEGER, delivery TEXT,
    UNIQUE (flight_id, kind, raised_at)
);
CREATE INDEX IF NOT EXISTS by_raising ON alerts (raised_at);
CREATE INDEX IF NOT EXISTS by_ending ON alerts (ended_at);
CREATE INDEX IF NOT EXISTS outbox ON alerts (id) WHERE delivery = 'waiting';
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class HistoryError(ForetrackError):
    """The history could not be read or written, as on a full disk. It is as it was before the call."""


@dataclass(frozen=True)
class Alert:
    """``ended_at`` is the last time so far that the condition held. The position is where it was raised."""

    id: int
    flight_id: str
    kind: str
    raised_at: datetime
    ended_at: datetime
    callsign: str | None
    score: float | None
    reason: str
    latitude: float
    longitude: float
    altitude: float | None
    acknowledged_at: datetime | None


_NAMES = [field.name for field in fields(Alert)]
_COLUMNS = ", ".join(_NAMES)
_GIVEN = _NAMES[1:-1]
# An upsert would use up an id each time that it only updates.
_UPDATE = f"""
UPDATE alerts SET ended_at = :ended_at, callsign = coalesce(:callsign, callsign), score = :score, reason = :reason
WHERE flight_id = :flight_id AND kind = :kind AND raised_at = :raised_at RETURNING {_COLUMNS}
"""
_INSERT = f"""
INSERT INTO alerts ({", ".join(_GIVEN)}, delivery) VALUES (:{", :".join(_GIVEN)}, :delivery) RETURNING {_COLUMNS}
"""


class History:
    """Opens the history at ``path``, or makes one. Without a path it is in memory. Any thread may use it."""

    def __init__(self, path: str | Path | None = None) -> None:
        self._where, self._lock = path or "the alert history", threading.Lock()
        if path is not None:
            check_writable(Path(path))
        try:
            self._database = sqlite3.connect(
                ":memory:" if path is None else Path(path).absolute(), check_same_thread=False
            )
        except sqlite3.Error as error:
            raise InputError(f"{path}: {error}") from None
        try:
            self._prepare()
        except (sqlite3.Error, InputError) as error:
            self._database.close()
            raise InputError(f"{path}: cannot be used as an alert history: {error}") from None

    def save(self, alerts: pl.DataFrame, announce: bool = False) -> list[Alert]:
        """Add or update ``detect``'s rows, all or none. With ``announce``, the new ones wait for a webhook."""
        if alerts.is_empty():
            return []
        rows = alerts.with_columns(pl.col("raised_at", "ended_at").dt.epoch("us")).to_dicts()
        saved = []
        with self._transaction() as database:
            for row in rows:
                row = {"callsign": None, "delivery": "waiting" if announce else None} | row
                saved += (
                    database.execute(_UPDATE, row).fetchall() or database.execute(_INSERT, row).fetchall()
                )
        return [_alert(row) for row in saved]

    def find(
        self,
        *,
        since: Instant | None = None,
        until: Instant | None = None,
        acknowledged: bool | None = None,
        kind: str | None = None,
        flight_id: str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Alert]:
        """A page of the alerts that lasted into ``since`` and were raised by ``until``, the newest first."""
        if not (0 <= limit <= LARGEST_PAGE and 0 <= offset <= _LARGEST_INTEGER):
            raise InputError(f"a page holds up to {LARGEST_PAGE:,} alerts, from an offset of 0 or more")
        wanted = {
            "ended_at >= ?": None if since is None else _microseconds(since),
            "raised_at <= ?": None if until is None else _microseconds(until),
            "(acknowledged_at IS NOT NULL) = ?": acknowledged,
            "kind = ?": kind,
            "flight_id = ?": flight_id,
        }
        given = {condition: value for condition, value in wanted.items() if value is not None}
        where = " AND ".join(given) or "1"
        return self._alerts(
            f"SELECT {_COLUMNS} FROM alerts WHERE {where} ORDER BY raised_at DESC, id DESC LIMIT ? OFFSET ?",
            *(*given.values(), limit, offset),
        )

    def get(self, alert_id: int) -> Alert | None:
        if abs(alert_id) > _LARGEST_INTEGER:
            return None
        return self._one(f"SELECT {_COLUMNS} FROM alerts WHERE id = ?", alert_id)

    def acknowledge(self, alert_id: int, acknowledged: bool = True) -> Alert | None:
        """The first acknowledgement's time stands, until it is taken back. None if there is no such alert."""
        if self.get(alert_id) is None:
            return None
        change = "UPDATE alerts SET acknowledged_at = CASE WHEN ? THEN coalesce(acknowledged_at, ?) END"
        now = _microseconds(datetime.now(UTC))
        return self._one(f"{change} WHERE id = ? RETURNING {_COLUMNS}", acknowledged, now, alert_id)

    def next_undelivered(self) -> Alert | None:
        """The alert that has waited longest for a webhook."""
        return self._one(f"SELECT {_COLUMNS} FROM alerts WHERE delivery = 'waiting' ORDER BY id LIMIT 1")

    def settle(self, alert_id: int, outcome: Outcome) -> None:
        with self._transaction() as database:
            database.execute("UPDATE alerts SET delivery = ? WHERE id = ?", (outcome, alert_id))

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _prepare(self) -> None:
        owner, version, tables = self._database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if owner != APPLICATION_ID and (owner or version or tables):
            raise InputError("it is another program's database")
        if version > FORMAT_VERSION:
            raise InputError(f"it is of format {version}; update Foretrack")
        # With a write-ahead log, someone who reads the file with another tool holds up no cycle.
        self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;" + _SCHEMA)

    def _one(self, statement: str, *values: object) -> Alert | None:
        return next(iter(self._alerts(statement, *values)), None)

    def _alerts(self, statement: str, *values: object) -> list[Alert]:
        with self._transaction() as database:
            rows = database.execute(statement, values).fetchall()
        return [_alert(row) for row in rows]

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._database:
                yield self._database
        except sqlite3.Error as error:
            raise HistoryError(f"{self._where}: {error}") from None


def _microseconds(time: Instant) -> int:
    return (instant(time) - _EPOCH) // _MICROSECOND


def _alert(row: tuple[Any, ...]) -> Alert:
    values = dict(zip(_NAMES, row, strict=True))
    for name in ("raised_at", "ended_at", "acknowledged_at"):
        if values[name] is not None:
            values[name] = _EPOCH + values[name] * _MICROSECOND
    return Alert(**values)
