"""The options of every command that reads tracks."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from foretrack.cli.options import option_group
from foretrack.errors import InputError

if TYPE_CHECKING:
    from foretrack.readers import ReadOptions


def _text(metavar: str, help: str) -> Any:
    return Annotated[str | None, typer.Option(metavar=metavar, help=help)]


def _pairs(metavar: str, help: str) -> Any:
    return Annotated[list[str] | None, typer.Option(metavar=metavar, help=f"{help} May be repeated.")]


_OPTIONS = {
    "timezone": _text("ZONE", "Zone of times that state none, such as Europe/Oslo. UTC by default."),
    "column": _pairs("NAME=HEADER", "The header that holds a column, as in altitude=Hoehe."),
    "unit": _pairs("NAME=UNIT", "The unit of a column, as in altitude=m or groundspeed=km/h."),
    "date_order": _text("dmy|mdy", "How to read dates such as 01/02/2024."),
    "recorded_at": _text("TIME", "When a Beast, AVR or ASTERIX recording began."),
    "recorded_for": _text("DURATION", "How long an AVR recording without times lasted."),
    "receiver": _text("LAT,LON", "Where a Beast or AVR recording was made, for positions on the ground."),
    "clock": _text("12mhz|gps", "What a Beast counter counts. By default it is told from the counts."),
    "asterix_edition": _pairs("CATEGORY=EDITION", "The edition of an ASTERIX category, as in 21=0.26."),
    "repeats_positions": Annotated[
        bool | None,
        typer.Option(
            "--repeats-positions/--no-repeats-positions",
            help="The source repeats a position after losing contact, as OpenSky does.",
        ),
    ],
}


def _read_options(
    column: list[str] | None,
    unit: list[str] | None,
    asterix_edition: list[str] | None,
    receiver: str | None,
    **same_in_python: Any,
) -> "ReadOptions":
    from foretrack.readers import ReadOptions

    try:
        editions = {int(key): value for key, value in _split("--asterix-edition", asterix_edition).items()}
    except ValueError:
        raise InputError("write --asterix-edition as CATEGORY=EDITION, such as 21=0.26") from None
    return ReadOptions(
        columns=_split("--column", column),
        units=_split("--unit", unit),
        asterix_editions=editions,
        receiver=_position(receiver) if receiver else None,
        **same_in_python,
    )


def _split(option: str, pairs: list[str] | None) -> dict[str, str]:
    split = {}
    for pair in pairs or []:
        name, _, value = (part.strip() for part in pair.partition("="))
        if not name or not value:
            raise InputError(f"{option} {pair}: write it as NAME=VALUE")
        split[name.lower()] = value
    return split


def _position(text: str) -> tuple[float, float]:
    try:
        latitude, longitude = map(float, text.split(","))
    except ValueError:
        raise InputError(f"--receiver {text}: write it as LAT,LON, such as 59.8,30.3") from None
    return latitude, longitude


with_read_options = option_group("reading", _OPTIONS, _read_options)
