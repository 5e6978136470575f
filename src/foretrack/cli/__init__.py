"""The ``foretrack`` command."""

import logging
import sys

# Each registers its commands.
from foretrack.cli import demo, detect, evaluate, fetch, forecast, ingest, load, route, serve, sweep  # noqa: F401
from foretrack.cli.app import app
from foretrack.errors import ForetrackError
from foretrack.output.text import printable

# The extra that brings each optional package.
EXTRAS = {
    "torch": "train",
    "onnx": "train",
    "onnxscript": "train",
    "sklearn": "train",
    "mlflow": "experiments",
    "optuna": "experiments",
    "yaml": "experiments",
    "dask": "cluster",
    "distributed": "cluster",
}


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    log = logging.getLogger("foretrack")
    log.handlers, log.propagate = [_Notices()], False
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="foretrack")
    except ForetrackError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        extra = EXTRAS[error.name]
        _fail(
            f"this needs the '{extra}' extra. In Foretrack's source folder, run: pip install \".[{extra}]\""
        )


def _fail(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)
    raise SystemExit(1)
