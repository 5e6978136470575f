"""Finding the network to train: one of Foretrack's, or a class in the user's own file."""

import importlib.util
import pkgutil
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType

from foretrack.errors import InputError
from foretrack.forecast.architectures import OWN_MARK, Architecture, architecture
from foretrack.learning.loop import Network


@dataclass(frozen=True)
class Design:
    """``name`` is what the model file records. It never names code, so opening a model runs none."""

    name: str
    architecture: Architecture
    network: type[Network]
    own_settings: dict[str, float]

    @property
    def settings(self) -> dict[str, float]:
        return self.architecture.settings | self.own_settings


def design_of(choice: str) -> Design:
    """``choice`` is an architecture's name, ``FILE.py:Class`` or ``module:Class``."""
    source, _, name = choice.rpartition(":")
    if not source:
        if OWN_MARK in choice:
            raise InputError(f"{choice} is a network of your own: name it with --architecture FILE.py:Class")
        known = architecture(choice)
        return Design(choice, known, pkgutil.resolve_name(known.network), {})
    network = getattr(_module(source), name, None)
    if not (isinstance(network, type) and issubclass(network, Network)):
        raise InputError(f"{source}: has no class {name} that is a foretrack.learning.loop.Network")
    like = getattr(network, "like", "foretrack")
    return Design(like + OWN_MARK + name, architecture(like), network, getattr(network, "settings", {}))


def _module(source: str) -> ModuleType:
    if not source.endswith(".py"):
        try:
            return importlib.import_module(source)
        except (ModuleNotFoundError, TypeError) as error:
            raise InputError(f"{source}: cannot be imported ({error})") from None
    if not Path(source).is_file():
        raise InputError(f"{source}: no such file")
    return _run_file(Path(source).resolve(), Path(source).read_bytes())


@cache
def _run_file(path: Path, _content: bytes) -> ModuleType:
    """Once for each version of the file."""
    spec = importlib.util.spec_from_file_location(f"foretrack_own_{path.stem}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
