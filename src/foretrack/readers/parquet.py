"""Checking the counts in a Parquet file before Polars sees it.

Polars reserves memory for as many values as a page claims. If it cannot, as when one damaged bit makes the
count negative, it ends the whole process, and no exception can be caught. It has no call that shows the pages.
"""

import os
from dataclasses import dataclass
from typing import Any, BinaryIO

from foretrack.errors import InputError

PARQUET = b"PAR1"
# Real files grow by under 100 times as they are read.
LARGEST_EXPANSION = 1000
ANY_EXPANSION_BYTES = 2**30
_BYTES_PER_VALUE = 8
_LARGEST_FOOTER = 32 * 2**20
# The statistics in a page's header are seldom long.
_HEADER_BYTES = (2**9, 2**16, 2**24)
_DAMAGE = (IndexError, KeyError, TypeError, ValueError, OverflowError, RecursionError)

# Field numbers and page types, from the format's parquet.thrift.
_ROW_GROUPS, _COLUMNS, _ROWS, _CHUNK = 4, 1, 3, 3
_CHUNK_VALUES, _CHUNK_BYTES, _DATA_AT, _DICTIONARY_AT = 5, 7, 9, 11
_PAGE_TYPE, _PLAIN_BYTES, _STORED_BYTES, _PAGE_VALUES = 1, 2, 3, 1
_DICTIONARY_PAGE = 2
_HEADER_OF_TYPE = {0: 5, _DICTIONARY_PAGE: 7, 3: 8}


@dataclass
class Extent:
    rows: int = 0
    cells: int = 0
    plain_bytes: int = 0


def checked_extent(file: BinaryIO) -> Extent:
    """How much the file holds. It is refused if its pages and footer disagree, or if it is a decompression bomb."""
    size, extent = file.seek(0, os.SEEK_END), Extent()
    try:
        ending = _read(file, size - 8, 8)
        length = int.from_bytes(ending[:4], "little")
        _expect(ending[4:] == PARQUET and length <= _LARGEST_FOOTER)
        for group in _Thrift(_read(file, size - 8 - length, length)).struct()[_ROW_GROUPS]:
            extent.rows += group[_ROWS]
            for column in group[_COLUMNS]:
                _expect(0 <= group[_ROWS] <= column[_CHUNK][_CHUNK_VALUES])
                _add_chunk(file, size, column[_CHUNK], extent)
    except _DAMAGE:
        raise InputError("is damaged or cut short: its Parquet pages and footer do not agree") from None
    limit = max(ANY_EXPANSION_BYTES, LARGEST_EXPANSION * size)
    if max(extent.plain_bytes, _BYTES_PER_VALUE * extent.cells) > limit:
        raise InputError(f"expands to over {limit >> 20:,} MiB, past the limit for its size")
    file.seek(0)
    return extent


def _add_chunk(file: BinaryIO, size: int, chunk: dict[int, Any], extent: Extent) -> None:
    at, left = chunk.get(_DICTIONARY_AT) or chunk[_DATA_AT], chunk[_CHUNK_VALUES]
    end = at + chunk[_CHUNK_BYTES]
    _expect(0 <= at <= end <= size)
    extent.cells += left
    while left:
        page, at = _page_header(file, at)
        header = page[_HEADER_OF_TYPE[page[_PAGE_TYPE]]]
        counts = [value for value in (*page.values(), *header.values()) if type(value) is int]
        # A checksum, the fourth field, may be negative.
        _expect(sum(count < 0 for count in counts) == (page.get(4, 0) < 0))
        at += page[_STORED_BYTES]
        extent.plain_bytes += page[_PLAIN_BYTES]
        if page[_PAGE_TYPE] == _DICTIONARY_PAGE:
            _expect(header[_PAGE_VALUES] <= 8 * page[_PLAIN_BYTES])
        else:
            left -= header[_PAGE_VALUES]
        _expect(left >= 0 and at <= end)


def _page_header(file: BinaryIO, at: int) -> tuple[dict[int, Any], int]:
    """Its fields, and where it ends."""
    for length in _HEADER_BYTES:
        header = _Thrift(_read(file, at, length))
        try:
            return header.struct(), at + header.at
        except IndexError:
            continue
    raise ValueError


def _read(file: BinaryIO, at: int, length: int) -> bytes:
    _expect(at >= 0)
    file.seek(at)
    return file.read(length)


def _expect(is_sound: bool) -> None:
    if not is_sound:
        raise ValueError


class _Thrift:
    """Thrift's compact protocol, as far as Parquet uses it. Only integers, lists and structs are kept."""

    def __init__(self, data: bytes) -> None:
        self._data, self.at = data, 0

    def struct(self) -> dict[int, Any]:
        fields, number = {}, 0
        while tag := self._byte():
            number = number + (tag >> 4) if tag >> 4 else self._value(4)
            # A field's type holds its value if it is true or false.
            fields[number] = self._value(tag & 15) if tag & 15 > 2 else None
        return fields

    def _value(self, kind: int) -> Any:
        if 4 <= kind <= 6:
            zigzag = self._varint()
            return (zigzag >> 1) ^ -(zigzag & 1)
        if kind == 12:
            return self.struct()
        if kind == 9:
            tag = self._byte()
            count = tag >> 4 if tag >> 4 < 15 else self._varint()
            _expect(count <= len(self._data))
            return [self._value(tag & 15) for _ in range(count)]
        length = self._varint() if kind == 8 else {1: 1, 2: 1, 3: 1, 7: 8}[kind]
        self.at += length
        return None

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self._byte()
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise ValueError

    def _byte(self) -> int:
        self.at += 1
        return self._data[self.at - 1]
