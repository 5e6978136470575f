"""Picking typed columns out of the small tables that describe an airspace and its staffing."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from foretrack.arrays import Array
from foretrack.errors import InputError
from foretrack.readers import ReadOptions, Source, parse_numbers, parse_times, read_table
from foretrack.readers.conforming import typed
from foretrack.readers.content import naming
from foretrack.readers.headers import some_of
from foretrack.readers.sources import is_path


@dataclass(frozen=True)
class Columns:
    """Each method takes the names that a column goes by, best first. An optional one is null if absent."""

    table: pl.DataFrame
    where: str
    options: ReadOptions

    @classmethod
    def read(cls, source: Source, what: str, options: ReadOptions | None = None) -> Self:
        table = read_table(source)
        if table.width:
            table = table.filter(pl.any_horizontal(pl.all().is_not_null()))
        return cls(table, str(source) if is_path(source) else what, options or ReadOptions())

    def has(self, *names: str) -> bool:
        return any(name in self.table.columns for name in names)

    def text(self, *names: str, required: bool = True) -> pl.Series:
        values = self._column(names, required)
        with naming(self.where):
            return self._whole(typed(values.alias("flight_id")).alias(values.name), required)

    def numbers(self, *names: str, required: bool = True) -> pl.Series:
        with naming(self.where):
            return self._whole(parse_numbers(self._column(names, required), self.where), required)

    def times(self, *names: str, required: bool = True) -> pl.Series:
        values, unit = self._column(names, required), self.options.units.get("timestamp")
        with naming(self.where):
            return self._whole(parse_times(values, self.options, self.where, unit), required)

    def period(self) -> tuple[Array, Array]:
        """The start and end of each row, in epoch seconds."""
        start = self.times("start", "start_at", "start_time", "from", "valid_from", "wef").dt.epoch("s")
        end = self.times("end", "end_at", "end_time", "to", "until", "valid_to", "unt").dt.epoch("s")
        if len(backwards := (end <= start).arg_true()):
            raise InputError(f"{self.where}, row {backwards[0] + 1}: the end is not after the start")
        return start.to_numpy(), end.to_numpy()

    def _column(self, names: tuple[str, ...], required: bool) -> pl.Series:
        if found := [name for name in names if name in self.table.columns]:
            return self.table[found[0]]
        if required:
            raise InputError(
                f"{self.where}: has no {names[0]} column; its columns are {some_of(self.table.columns)}"
            )
        return pl.repeat(None, self.table.height, eager=True).alias(names[0])

    def _whole(self, values: pl.Series, required: bool) -> pl.Series:
        if required and values.has_nulls():
            raise InputError(f"row {values.is_null().arg_true()[0] + 1} has no {values.name}")
        return values
