"""Fixes from streams in which each message tells only a part of an aircraft's state."""

import polars as pl

from foretrack.readers.conforming import conform, typed, without_repeats
from foretrack.readers.reading import Reading

# How long a value stands for the aircraft after it was last reported.
LIFETIMES_S = {
    **dict.fromkeys(("groundspeed", "track", "vertical_rate"), 30),
    **dict.fromkeys(("selected_altitude", "selected_heading"), 60),
    **dict.fromkeys(("callsign", "squawk", "typecode", "origin", "destination"), 600),
}


def merge_messages(messages: pl.DataFrame, where: str = "") -> Reading:
    """A fix for each message with a position, filled in from the sender's earlier messages.

    ``messages`` has the track table's names and units, and is in order of arrival.
    """
    messages = pl.DataFrame([typed(column, where) for column in messages])
    now, sender = (
        pl.col("timestamp"),
        pl.coalesce(name for name in ("flight_id", "icao24") if name in messages),
    )

    def held(name: str) -> pl.Expr:
        reported_at = pl.when(pl.col(name).is_not_null()).then(now).forward_fill().over(sender)
        is_current = (now - reported_at).dt.total_microseconds().is_between(0, LIFETIMES_S[name] * 10**6)
        return pl.when(is_current).then(pl.col(name).forward_fill().over(sender)).alias(name)

    reading = Reading(messages.with_columns(held(name) for name in LIFETIMES_S if name in messages))
    reading = reading.without(pl.col("latitude").is_null(), "messages without a position")
    reading = reading.without(sender.is_null(), "messages without a sender")
    return without_repeats(conform(reading.tracks).counting(reading.dropped))


def standing(messages: pl.DataFrame, now_s: float) -> pl.DataFrame:
    """What a live feed puts before its next messages: each sender's last report of each value, with no position."""
    names = [name for name in LIFETIMES_S if name in messages]
    age_s = now_s - pl.col("timestamp").dt.epoch("ms") / 1000
    reporters = (
        pl.when(pl.col(name).is_not_null() & (age_s <= LIFETIMES_S[name])).then(pl.col("icao24"))
        for name in names
    )
    is_needed = pl.any_horizontal(sender.is_not_null() & sender.is_last_distinct() for sender in reporters)
    return messages.filter(is_needed).select("timestamp", "icao24", *names)
