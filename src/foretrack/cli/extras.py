"""The optional packages, and how to get them."""

from importlib.util import find_spec

from foretrack.errors import ForetrackError

_TRAIN = ("torch", "onnx", "onnxscript", "sklearn")
# A sweep does without MLflow, and says so.
PACKAGES = {"train": _TRAIN, "experiments": (*_TRAIN, "optuna", "yaml"), "cluster": ("dask", "distributed")}


def require(*extras: str | None) -> None:
    """Name, before any work is done, one command that installs all that is missing."""
    if missing := [extra for extra in extras if extra and not all(map(find_spec, PACKAGES[extra]))]:
        names = " and ".join(map(repr, missing)) + " extra" + "s" * (len(missing) > 1)
        raise ForetrackError(
            f'this needs the {names}. In Foretrack\'s source folder, run: pip install ".[{",".join(missing)}]"'
        )
