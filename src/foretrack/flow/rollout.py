"""Limiting predicted routes to part of the traffic."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.routes.flights import codes, named
from foretrack.tracks.airports import airports

LISTS = ("callsign", "typecode", "origin", "destination")


@dataclass(frozen=True)
class Rollout:
    """A flight is predicted if it matches every list that is given, and is in the ``share`` of such flights.

    Callsigns and types match by their beginning. A flight's id fixes its place in the share, so raising the
    share only adds flights.
    """

    callsign: Sequence[str] = ()
    typecode: Sequence[str] = ()
    origin: Sequence[str] = ()
    destination: Sequence[str] = ()
    share: float = 1.0

    def __post_init__(self) -> None:
        places = pl.Series([*self.origin, *self.destination], dtype=pl.String)
        if len(unknown := places.filter(airports().find(places) < 0) if len(places) else places):
            raise InputError(f"no airport has the code {named(unknown)}")

    @classmethod
    def parse(cls, terms: Sequence[str]) -> Self:
        """From terms such as ``callsign=UAL,DAL``, ``origin=SFO`` and ``share=25%``."""
        lists: dict[str, list[str]] = {name: [] for name in LISTS}
        share = 1.0
        for term in re.split(r"[\s,]+(?=\w+\s*=)", " ".join(terms).strip()) if terms else []:
            name, _, text = (part.strip() for part in term.partition("="))
            percent = re.fullmatch(r"(\d{1,3}(?:\.\d+)?) ?%", text)
            if name.lower() == "share" and percent and float(percent[1]) <= 100:
                share = float(percent[1]) / 100
            elif name.lower() in lists and (values := re.findall(r"[^\s,]+", text)):
                lists[name.lower()] += values
            else:
                raise InputError(
                    f"--predict-for {term}: write share=25%, or one of {', '.join(LISTS)} with its values, "
                    "as in callsign=UAL,DAL"
                )
        return cls(**lists, share=share)

    def selects(self, flights: pl.DataFrame) -> Array:
        """Whether each row of a table of flights is predicted."""
        chosen = np.ones(flights.height, bool)
        if self.share < 1:
            # The multiplier keeps the choice apart from the draws of the counts, which use the same codes.
            chosen &= codes(flights["flight_id"]) * 40_503 % 65_537 < self.share * 65_537
        for name in LISTS:
            if not (wanted := [each.upper() for each in getattr(self, name)]):
                continue
            if name in ("origin", "destination"):
                chosen &= np.isin(airports().find(flights[name]), airports().find(pl.Series(wanted)))
            else:
                begins = f"^(?:{'|'.join(map(pl.escape_regex, wanted))})"
                chosen &= flights[name].str.to_uppercase().str.contains(begins).fill_null(False).to_numpy()
        return chosen
