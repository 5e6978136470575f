"""Values as people read them."""

import re
from datetime import datetime


def cell(value: object) -> str:
    """Floats are shown as they are, up to seven digits: round them first to show fewer."""
    if value is None:
        return ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    return f"{value:.7g}" if isinstance(value, float) else printable(str(value))


def printable(text: str) -> str:
    """Text from a file, without the control characters that would steer a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)
