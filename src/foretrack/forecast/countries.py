"""The state in which an aircraft is registered."""

import re
from functools import cache

import polars as pl

# ICAO gives no state a smaller block of addresses.
_BLOCK = 1024


def countries(addresses: pl.Series, registrations: pl.Series) -> pl.Series:
    """From the ICAO address where there is one, and otherwise from the registration's prefix."""
    found = []
    for values, country in ((addresses, country_of_address), (registrations, _country_of_registration)):
        each = values.unique().drop_nulls()
        named = pl.Series([country(value) for value in each], dtype=pl.String)
        found.append(values.replace_strict(each, named, default=None, return_dtype=pl.String))
    return found[0].fill_null(found[1]).alias("country")


def country_of_address(address: str) -> str | None:
    if not re.fullmatch("[0-9a-fA-F]{6}", address):
        return None
    import rs1090

    country = str(rs1090.aircraft_information(address).get("country", "Unknown"))
    return None if country.startswith(("Unknown", "Unassigned", "ICAO")) else country


def _country_of_registration(registration: str) -> str | None:
    return next((country for prefix, country in _prefixes() if prefix.match(registration)), None)


@cache
def _prefixes() -> list[tuple[re.Pattern[str], str]]:
    """Longest first, since Taiwan's marks begin like China's."""
    import rs1090

    blocks = (rs1090.aircraft_information(f"{address:06x}") for address in range(0, 1 << 24, _BLOCK))
    states = {str(block["pattern"]): str(block["country"]) for block in blocks if "pattern" in block}
    return [(re.compile(pattern), states[pattern]) for pattern in sorted(states, key=len, reverse=True)]
