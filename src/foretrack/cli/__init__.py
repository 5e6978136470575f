"""The ``foretrack`` command."""

import logging
import sys

from foretrack.cli.stopping import interruptible
from foretrack.errors import ForetrackError
from foretrack.output.text import printable
from foretrack.progress import shown_on


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    log = logging.getLogger("foretrack")
    log.handlers, log.propagate = [_Notices()], False
    log.setLevel(logging.INFO)
    try:
        with interruptible():
            _run(arguments)
    except ForetrackError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("there is not enough memory for this; give it less at a time")


def _run(arguments: list[str] | None) -> None:
    # Each registers its commands.
    from foretrack.cli import demo, detect, evaluate, fetch, forecast, ingest, load, route, serve, sweep  # noqa: F401
    from foretrack.cli.app import app
    from foretrack.cli.bars import Bars

    with shown_on(Bars()):
        app(arguments, prog_name="foretrack")


def _fail(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)
    raise SystemExit(1)
