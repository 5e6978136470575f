"""Joining a table of flight details to tracks."""

import logging

import polars as pl

from foretrack.errors import InputError
from foretrack.readers.conforming import typed
from foretrack.readers.headers import find_columns, some_of
from foretrack.readers.options import DEFAULTS
from foretrack.readers.sources import Source, is_path, listed
from foretrack.readers.tables import read_table
from foretrack.tracks.legs import source_ids
from foretrack.tracks.schema import COLUMNS, DETAILS, column

log = logging.getLogger(__name__)


def read_details(flights: Source) -> pl.DataFrame:
    """One row a flight. Where ids repeat, the first value given for each column counts."""
    table = read_table(flights)
    found = find_columns(table.columns, DEFAULTS)
    where = ", ".join(str(part) for part in listed(flights)[:3] if is_path(part)) or "the table of flights"
    if "flight_id" not in found or not found.keys() & set(DETAILS):
        raise InputError(
            f"{where}: needs a flight_id column and any of {', '.join(DETAILS)}; "
            f"its columns are {some_of(table.columns)}"
        )
    names = [name for name in ("flight_id", *DETAILS) if name in found]
    details = pl.DataFrame([typed(table[found[name].header].alias(name)) for name in names])
    return details.drop_nulls("flight_id").group_by("flight_id").agg(pl.all().drop_nulls().first())


def with_details(tracks: pl.DataFrame, details: pl.DataFrame) -> pl.DataFrame:
    """Fill in what the tracks do not say themselves. A later leg, ``ID#2``, takes the details of ``ID``."""
    if tracks.is_empty():
        return tracks
    ids = column(tracks, "flight_id")
    runs = ids.rle().struct.unnest()["value"]
    key = runs.zip_with(runs.is_in(details["flight_id"].implode()).fill_null(True), source_ids(runs))
    matched = key.to_frame("flight_id").join(details, on="flight_id", how="left", maintain_order="left")
    if not key.is_in(details["flight_id"].implode()).any():
        log.warning("no flight_id of the tracks is in the table of flights, so no details were added")
        return tracks
    given = matched.drop("flight_id")[ids.rle_id()]
    tracks = tracks.with_columns(
        pl.coalesce(each.name, each) if each.name in tracks else each for each in given
    )
    return tracks.select(name for name in COLUMNS if name in tracks.columns)
