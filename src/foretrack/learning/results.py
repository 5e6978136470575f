"""Stored results of ``evaluate``, tied by a digest to the exact models that they measured."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from foretrack.errors import InputError, ModelError
from foretrack.files import atomic
from foretrack.learning.modelfile import MALFORMED, ModelFile, bundled_names

FORMAT_VERSION = 1
SUFFIX = ".results.json"
LARGEST_BYTES = 8 << 20
DAMAGED = "is damaged, or was not written by 'foretrack evaluate'"
_DIGITS = 5


def digest(model: ModelFile) -> str:
    """SHA-256 of what a model holds, so a copy or a renamed file has the same."""
    members = {name: hashlib.sha256(content).hexdigest() for name, content in model.members.items()}
    options = orjson.OPT_SORT_KEYS | orjson.OPT_SERIALIZE_NUMPY
    return hashlib.sha256(orjson.dumps([model.manifest, members], option=options)).hexdigest()


@dataclass(frozen=True)
class Results:
    """The ``figures`` of some models on some ``tracks``. ``about`` says in words what those are."""

    kind: str
    models: Sequence[ModelFile]
    about: str
    tracks: pl.DataFrame
    figures: Mapping[str, Any]

    def save(self, path: Path) -> None:
        days = self.tracks["timestamp"].dt.date()
        document = {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "models": [{"name": model.name, "digest": digest(model)} for model in self.models],
            "data": {"about": self.about, "first_day": days.min(), "last_day": days.max()},
            **_shortened(self.figures),
        }
        with atomic(path) as partial:
            partial.write_bytes(orjson.dumps(document, option=orjson.OPT_APPEND_NEWLINE))


def _shortened(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _shortened(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_shortened(each) for each in value]
    if isinstance(value, float):
        return float(f"{value:.{_DIGITS}g}") if math.isfinite(value) else None
    return value


@dataclass(frozen=True)
class Found:
    """Both are keyed by file name. ``refused`` says why a file is not to be shown."""

    current: dict[str, dict[str, Any]] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)


def find_results(model: ModelFile) -> Found:
    """The results beside a model that measured it, with ``measured_as`` for the name that it has in them."""
    found, own = Found(), digest(model)
    for path in sorted(model.path.parent.glob(f"*{SUFFIX}")) if model.path else ():
        try:
            document = _read(path)
            measured = {each["digest"]: each["name"] for each in document["models"]}
            if document["kind"] != model.kind or not (own in measured or model.name in measured.values()):
                continue
            changed = _changed(measured, model.kind, path.parent) if own in measured else [model.name]
        except InputError as error:
            found.refused[path.name] = str(error)
        except (*MALFORMED, OSError):
            found.refused[path.name] = DAMAGED
        else:
            if changed:
                found.refused[path.name] = f"measured another build of {' and '.join(changed)}"
            else:
                found.current[path.name] = document | {"measured_as": measured[own]}
    return found


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > LARGEST_BYTES:
        raise InputError(f"is over {LARGEST_BYTES >> 20} MiB, the limit")
    document: dict[str, Any] = orjson.loads(path.read_bytes())
    if document["format_version"] != FORMAT_VERSION:
        raise InputError("has a newer format of results; upgrade Foretrack")
    return document


def _changed(measured: Mapping[str, str], kind: str, folder: Path) -> list[str]:
    """The compared models whose names now mean something else, among the bundled ones and those in the folder."""
    changed = []
    for name in dict.fromkeys(measured.values()):
        try:
            now = ModelFile.load(name if name in bundled_names(kind) else folder / Path(name).name, kind)
        except ModelError:
            continue
        if digest(now) not in measured:
            changed.append(name)
    return changed
