"""Parsing ICAO and ADEXP messages. Both come out in ADEXP's terms."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from foretrack.errors import InputError

_ICAO = re.compile(r"\(\s*(FPL|CHG|CNL|DLA|DEP|ARR|CPL)[A-Z0-9/]*\s*-([^()]*)(\)?)")
_TITLE = re.compile(r"-\s*TITLE\s+(?=[A-Z])")
_SNIFF = re.compile(
    rb"(?i)\(\s*FPL[A-Z0-9/]*\s*-|(^|\s)-\s*TITLE\s+[A-Z]"
    rb"|\(\s*(CHG|CNL|DLA|DEP|ARR)[A-Z0-9/]*\s*-\s*[A-Z0-9/]+\s*-\s*[A-Z]{4}"
)
_ADEXP_FIELD = re.compile(r"(?:^|(?<=\s))-\s*([A-Z][A-Z0-9]*)(?=\s|$)")
_POINT_RECORDS = {"PT", "AD", "VEC"}
_DEFINITIONS = {"GEO": "GEOID", "REF": "REFID", "RENAME": "RENID"}
_SUBFIELDS = {"GEOID", "LATTD", "LONGTD", "REFID", "PTID", "BRNG", "DISTNC", "RENID"}
_ITEMS = {
    7: r"^(?P<ARCID>[^/]+)",
    9: r"^(\d{1,2}(?=[A-Z]))?(?P<ARCTYP>[^/]+)",
    13: r"^(?P<ADEP>[A-Z0-9]{4}) ?(?P<EOBT>\d{4})?$",
    15: r"(?P<ROUTE>.+)",
    16: r"^(?P<ADES>[A-Z0-9]{4})",
    18: r"\bDOF/(?P<EOBD>\d{6})",
}

Fields = dict[str, str]


@dataclass(frozen=True)
class Message:
    """``fields`` name the flight. ``changes`` are item 22 of an ICAO CHG, and ``points`` are ``RTEPTS``."""

    kind: str
    fields: Fields
    changes: Fields = field(default_factory=dict)
    points: list[Fields] = field(default_factory=list)


def is_messages(start: bytes) -> bool:
    return bool(_SNIFF.search(start))


def messages_in(text: str, where: str) -> Iterator[tuple[Message, str]]:
    """Each message, with its file and line."""
    text = text.upper()
    is_adexp = bool(_TITLE.search(text))
    starts = [*(_TITLE if is_adexp else _ICAO).finditer(text)]
    ends = [*(each.start() for each in starts[1:]), len(text)]
    line, counted = 1, 0
    for match, end in zip(starts, ends, strict=False):
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        place = f"{where}, line {line}"
        with refusing(place):
            if is_adexp:
                message = _adexp(text[match.start() : end])
            else:
                message = _icao(match[1], match[2], is_closed=bool(match[3]) or end < len(text))
        yield message, place


@contextmanager
def refusing(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None


def _icao(kind: str, body: str, is_closed: bool) -> Message:
    items = [" ".join(item.split()) for item in body.split("-")]
    if kind == "FPL":
        fields = _fields(
            {**dict(zip((7, 8, 9, 10, 13, 15, 16), items, strict=False)), 18: " ".join(items[7:])}
        )
        if not ({"ARCID", "EOBT", "ADES"} <= fields.keys() and (is_closed or items[7:])):
            raise ValueError(
                "an FPL needs items 7 to 16, with the airport and time of item 13 as in EGLL0900"
            )
        return Message(kind, {"ROUTE": ""} | fields)
    if not is_closed:
        raise ValueError(f"the {kind} has no closing bracket, so it is cut short")
    amended = [re.fullmatch(r"(\d{1,2})/ ?(.*)", item) for item in items[3:]]
    # Messages from before 2012 have no item 18.
    other = items[3] if amended and not amended[0] else ""
    fields = _fields({**dict(zip((7, 13, 16), items, strict=False)), 18: other})
    if kind == "DEP" and "EOBT" in fields:
        fields["ATD"] = fields.pop("EOBT")
    return Message(kind, fields, _fields({int(each[1]): each[2] for each in amended if each}))


def _fields(items: dict[int, str]) -> Fields:
    found = (re.search(_ITEMS[number], text) for number, text in items.items() if number in _ITEMS)
    return {key: value for each in found if each for key, value in each.groupdict().items() if value}


def _adexp(message: str) -> Message:
    fields: Fields = {}
    points: list[Fields] = []
    definitions: list[Fields] = []
    listing, record = None, fields
    parts = _ADEXP_FIELD.split(message)
    for key, text in zip(parts[1::2], parts[2::2], strict=True):
        value = " ".join(text.split())
        if key in ("BEGIN", "END"):
            listing, record = value.partition(" ")[0] if key == "BEGIN" else None, {}
        elif listing == "RTEPTS" and key in _POINT_RECORDS:
            points.append(record := {})
        elif listing is None and key in _DEFINITIONS:
            definitions.append(record := {})
        else:
            record = fields if listing is None and key not in _SUBFIELDS else record
            record.setdefault(key, value if key == "ROUTE" else value.partition(" ")[0])
    if listing == "RTEPTS":
        raise ValueError("-BEGIN RTEPTS has no -END, so the message is cut short")
    if not fields.get("ARCID"):
        raise ValueError("an ADEXP message needs -ARCID")
    defined = _defined(definitions)
    for point in points:
        name = point.get("PTID") or point.get("ADID") or point.get("GEOID", "")
        point["PTID"] = defined.get(name, name)
    kind = re.sub(r"^I(?=(FPL|CHG|CNL|DLA|DEP|ARR)$)", "", fields["TITLE"])
    # An EFD repeats the whole plan of a cancelled flight.
    kind = "CNL" if fields.get("FLTSTATE") == "CA" else kind
    given = {"EOBD": fields.get("DOF", "")} | fields
    return Message(kind, {key: value for key, value in given.items() if value}, points=points)


def _defined(definitions: list[Fields]) -> Fields:
    """The points that a message names for itself, spelled as item 15 would."""
    spelled = ("LATTD", "LONGTD", "PTID", "BRNG", "DISTNC")
    return {
        each[key]: "".join(each[part].zfill(3 * (part in spelled[3:])) for part in spelled if part in each)
        for each in definitions
        for key in _DEFINITIONS.values()
        if key in each
    }
