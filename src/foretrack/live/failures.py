"""What a thread that must outlive any failure catches, and what it tells of it."""

import logging

import polars as pl

from foretrack.errors import ForetrackError

log = logging.getLogger(__name__)

# A panic in Polars is no Exception.
FAILURES = (Exception, pl.exceptions.PanicException)


def report(doing: str, error: BaseException, last_shown: str | None) -> str:
    """Log a failure, unless it is the last cycle's again, and return what clients may be told of it."""
    is_expected = isinstance(error, ForetrackError)
    # The text of an unforeseen error might quote a secret.
    shown = f"{doing} failed: {error if is_expected else type(error).__name__}"
    if shown not in (last_shown or ""):
        log.error("%s", shown if is_expected else f"{shown}: {error}")
    return shown
