"""The optional packages, and how to get them."""

import shlex
import sys
from importlib.util import find_spec

from foretrack.errors import ForetrackError

_TRAIN = ("torch", "onnx", "onnxscript", "sklearn")
# A sweep does without MLflow, and says so.
PACKAGES = {"train": _TRAIN, "experiments": (*_TRAIN, "optuna", "yaml"), "cluster": ("dask", "distributed")}


def require(*extras: str | None) -> None:
    """Name, before any work is done, one command that installs all that is missing."""
    if missing := [extra for extra in extras if extra and not all(map(find_spec, PACKAGES[extra]))]:
        names = " and ".join(map(repr, missing)) + " extra" + "s" * (len(missing) > 1)
        # This Python has Foretrack already, however it came, so its pip fetches only what the extra adds.
        command = f'{shlex.quote(sys.executable)} -m pip install "foretrack[{",".join(missing)}]"'
        raise ForetrackError(f"this needs the {names}. Run: {command}")
