"""SBS-1 (BaseStation) text, as receivers send it on port 30003."""

import logging
import re

import polars as pl

from foretrack.readers.delimited import split_fields, with_line_feeds
from foretrack.readers.messages import merge_messages
from foretrack.readers.numbers import without_thousands
from foretrack.readers.options import DEFAULTS, ReadOptions
from foretrack.readers.reading import Reading
from foretrack.readers.times import parse_times

log = logging.getLogger(__name__)

FIELDS = 22
_MESSAGE = re.compile(rb'(?:^|[\r\n]) *"?MSG"?([,;\t]) *"?\d(?:\.0)?"?\1', re.IGNORECASE)
_FIELD_OF = {
    "icao24": 5,
    "callsign": 11,
    "altitude": 12,
    "groundspeed": 13,
    "track": 14,
    "latitude": 15,
    "longitude": 16,
    "vertical_rate": 17,
    "squawk": 18,
    "onground": 22,
}


def is_sbs(head: bytes) -> bool:
    return _MESSAGE.search(head) is not None


def read_sbs(data: bytes, options: ReadOptions = DEFAULTS, where: str = "") -> Reading:
    if options.timezone is None:
        log.info("%s: SBS times are read as UTC. dump1090 writes local time: if so, give --timezone", where)
    data = with_line_feeds(data)
    reading = merge_messages(decode_sbs(data, options, where), where=where)
    return reading.counting({"incomplete lines": len(_whole_lines(data)) < len(data)})


def decode_sbs(data: bytes, options: ReadOptions = DEFAULTS, where: str = "") -> pl.DataFrame:
    """A row for each whole ``MSG`` line, for ``merge_messages``. Other lines are passed over."""
    found = _MESSAGE.search(data)
    data = _whole_lines(with_line_feeds(data))
    # A stray quotation mark is line noise, unless a spreadsheet put each round a whole field.
    data = re.sub(rb'("[^"\n]*")|"', rb"\1", data) if b'"' in data else data
    fields = split_fields(data, found[1].decode() if found else ",", FIELDS)
    fields = fields.filter(pl.first().str.to_uppercase() == "MSG")
    received = (fields[:, 6] + " " + fields[:, 7]).alias("timestamp")
    messages = fields.select(
        parse_times(received, options, where),
        *(pl.nth(field - 1).alias(name) for name, field in _FIELD_OF.items()),
    )
    # The suffix marks a geometric value. An @ is a character that the transponder left unset.
    return messages.with_columns(
        *(without_thousands(messages[name].str.strip_suffix("H")) for name in ("altitude", "vertical_rate")),
        pl.col("callsign").str.strip_chars("@_ "),
    )


def _whole_lines(data: bytes) -> bytes:
    """A last line that stops early may stop in the middle of a number."""
    end = data.rfind(b"\n") + 1
    is_whole = len(re.split(rb"[,;\t]", data[end:], maxsplit=FIELDS)) >= FIELDS
    return data if is_whole else data[:end]
