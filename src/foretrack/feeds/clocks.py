"""Telling a source's wrong clock from late data and from a source that has stopped."""

import logging

from foretrack.arrays import Array

log = logging.getLogger(__name__)

AHEAD_S = 2
PATIENCE_S = 4


class SourceClock:
    """``offset_s``, added to a source's times, gives this machine's. Its data may be up to ``lag_s`` old.

    The offset changes only when the source's clock has been seen to run steadily somewhere else, so a few
    late or misdated messages do not move it, and a file that is no longer written is never taken for news.
    """

    def __init__(self, name: str, lag_s: float) -> None:
        self.offset_s, self.trusted = 0.0, False
        self._name, self._lag_s = name, lag_s
        self._doubt: tuple[float, float] | None = None

    def agrees(self, lags_s: Array, now_s: float) -> bool:
        """Whether the offset fits these messages. A lag is the time of arrival less the time stated."""
        errors_s = lags_s - self.offset_s
        if ((errors_s >= -AHEAD_S) & (errors_s <= self._lag_s)).any():
            self._doubt, self.trusted = None, True
            return True
        lag_s = float(lags_s[-1])
        since_s, first_lag_s = self._doubt = self._doubt or (now_s, lag_s)
        if now_s - since_s < PATIENCE_S:
            return False
        # The lag of a stopped clock grows as fast as time passes.
        self.trusted = abs(lag_s - first_lag_s) < (now_s - since_s) / 2
        self._doubt = None if self.trusted else (now_s, lag_s)
        if self.trusted:
            self.offset_s = round(min(lag_s, first_lag_s), 3)
            log.info(
                "The clock of %s is %s s %s this machine's, so its times are corrected.",
                *(self._name, f"{abs(self.offset_s):,.0f}", "behind" if self.offset_s > 0 else "ahead of"),
            )
        return self.trusted
