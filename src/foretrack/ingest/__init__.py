"""Gathering tracks from many sources into one file or a store, and fetching public data."""

from foretrack.ingest.account import Account
from foretrack.ingest.filters import Filters
from foretrack.ingest.runs import ingest
from foretrack.ingest.store import Store

__all__ = ["Account", "Filters", "Store", "ingest"]
