"""What every feed offers."""

from dataclasses import dataclass
from typing import Literal, Protocol

import polars as pl

State = Literal["connecting", "live", "dead", "playing", "paused", "ended"]


@dataclass(frozen=True)
class Batch:
    """The fixes that came since the last batch, as ``read`` returns them, and the feed's clock.

    No fix is later than ``now_ms``. With ``restart``, earlier batches no longer count, as after a seek.
    """

    tracks: pl.DataFrame
    now_ms: int
    repeats_positions: bool = False
    restart: bool = False


@dataclass(frozen=True)
class FeedStatus:
    """Safe to show: ``name`` and ``detail`` hold no secret. ``detail`` says why a feed is dead."""

    name: str
    state: State
    detail: str = ""
    heard_ms: int | None = None
    fixes: int = 0
    dropped: int = 0


class Feed(Protocol):
    """A feed listens in a thread of its own, so no call waits for the network."""

    def take(self) -> Batch: ...

    def status(self) -> FeedStatus: ...

    def close(self) -> None: ...
