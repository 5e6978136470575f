"""ASTERIX category 062, edition 0.17. ``libasterix`` lacks it, but older recordings use it."""

import io
from typing import Any

EDITION = "0.17"

# An item is a size in bytes, a compound of further items, or one of these.
Item = int | str | dict[str, "Item"]
_EXTENDED, _EXTENDED_BY_THREE, _EXPLICIT, _SPARE = "extended", "extended by three", "explicit", "spare"
_LIST_OF_4, _LIST_OF_8 = "4", "8"


def _unnamed(*sizes: int) -> dict[str, Item]:
    return {str(position): size for position, size in enumerate(sizes)}


_PLAN: dict[str, Item] = {
    **{"TAG": 2, "CS": 7, "IFI": 4, "FCT": 1, "TAC": 4, "WTC": 1, "DEP": 4},
    **{"DST": 4, "RDS": 3, "CFL": 2, "CTL": 2, "TOD": _LIST_OF_4, "AST": 6, "STS": 1},
}
_RECORD: dict[str, Item] = {
    **{"010": 2, "015": 1, "070": 3, "040": 2, "105": 6, "100": 4, "060": 2},
    **{"130": 2, "135": 2, "136": 2, "180": 4, "200": 1, "220": 2, "240": 1},
    **{
        "210": 2,
        "080": _EXTENDED,
        "290": _unnamed(1, 1, 1, 1, 1, 2, 1, 1, 1),
        "340": _unnamed(2, 4, 2, 2, 2, 1),
    },
    "380": {"MB": _LIST_OF_8, "ADR": 3, "ID": 6, "COM": 2, "ACS": 7},
    "500": _unnamed(2, 4, 2, 1, 3, 1, 2, 1),
    "390": _PLAN,
    **{
        "110": 1,
        "120": 2,
        "510": _EXTENDED_BY_THREE,
        "25": _SPARE,
        "26": _SPARE,
        "RE": _EXPLICIT,
        "SP": _EXPLICIT,
    },
}


def parse_records(data: bytes) -> list[dict[str, Any]]:
    """The values of each record in a block. Raises ``ValueError`` where the block has another layout."""
    stream, records = io.BytesIO(data), []
    while stream.tell() < len(data):
        records.append(_values(_read(stream, _RECORD)))
    return records


def _read(stream: io.BytesIO, item: Item) -> Any:
    if isinstance(item, int):
        if len(content := stream.read(item)) != item:
            raise ValueError("the record is cut short")
        return content
    if isinstance(item, dict):
        present = [byte >> bit & 1 for byte in _read(stream, _EXTENDED) for bit in range(7, 0, -1)]
        if any(present[len(item) :]):
            raise ValueError("the record has an unknown item")
        return {name: _read(stream, item[name]) for name, flag in zip(item, present, strict=False) if flag}
    if item in (_EXTENDED, _EXTENDED_BY_THREE):
        parts: list[bytes] = []
        while not parts or parts[-1][-1] & 1:
            parts.append(_read(stream, 1 if item == _EXTENDED else 3))
        return b"".join(parts)
    if item == _SPARE:
        raise ValueError("the record has a spare item")
    count = _read(stream, 1)[0]
    return _read(stream, count - 1 if item == _EXPLICIT else count * int(item))


def _values(items: dict[str, Any]) -> dict[str, Any]:
    def number(item: str, scale: float = 1, part: slice = slice(None), signed: bool = False) -> float | None:
        return int.from_bytes(items[item][part], signed=signed) * scale if item in items else None

    plan = {name: text.decode("ascii", "replace") for name, text in items.get("390", {}).items()}
    return {
        "area": number("010", part=slice(1)),
        "system": number("010", part=slice(1, 2)),
        "number": number("040"),
        "time_of_day": number("070", 1 / 128),
        "latitude": number("105", 180 / 2**23, slice(3), signed=True),
        "longitude": number("105", 180 / 2**23, slice(3, 6), signed=True),
        "level": number("136", 1 / 4, signed=True),
        "height": number("130", 6.25, signed=True),
        "nm_per_s": number("180", 2**-14, slice(2)),
        "track": number("180", 360 / 2**16, slice(2, 4)),
        "vertical_rate": number("220", 6.25, signed=True),
        "squawk": f"{int.from_bytes(items['060']) & 0o7777:04o}" if "060" in items else None,
        "simulated": int.from_bytes(items.get("080", b"")[1:2]) >> 7,
        "address": int.from_bytes(items.get("380", {}).get("ADR", b"")),
        "callsign": plan.get("CS"),
        "typecode": plan.get("TAC"),
        "origin": plan.get("DEP"),
        "destination": plan.get("DST"),
    }
