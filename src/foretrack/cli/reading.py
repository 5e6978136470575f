"""The options of every command that reads tracks."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from foretrack.cli.options import option_group

if TYPE_CHECKING:
    from foretrack.readers import ReadOptions

_SECTION = "If a file needs explaining"


def _text(metavar: str, help: str, kind: Any = str) -> Any:
    return Annotated[kind | None, typer.Option(metavar=metavar, help=help, rich_help_panel=_SECTION)]


def _pairs(metavar: str, help: str) -> Any:
    return _text(metavar, f"{help} May be repeated.", list[str])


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
            rich_help_panel=_SECTION,
        ),
    ],
}


def _read_options(**given: Any) -> "ReadOptions":
    from foretrack.readers import ReadOptions

    return ReadOptions.from_text(**given)


with_read_options = option_group("reading", _OPTIONS, _read_options)
