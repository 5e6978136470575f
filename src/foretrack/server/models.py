"""Which model serves each kind of question."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from foretrack.errors import InputError, ModelError
from foretrack.forecast.forecaster import GENERAL, PHYSICS
from foretrack.learning.modelfile import ModelFile, bundled_names

KINDS = ("forecast", "anomaly", "route")


def models_by_kind(named: Sequence[str]) -> dict[str, str]:
    """A bundled name serves each kind that it has a model of, a file its own kind, and ``general`` the rest."""
    chosen: dict[str, str] = {}
    for model in named:
        for kind in _kinds_of(model) if model != GENERAL else ():
            if chosen.setdefault(kind, model) != model:
                raise InputError(f"{chosen[kind]} and {model} are both {kind} models; name one")
    return dict.fromkeys(KINDS, GENERAL) | chosen


def _kinds_of(model: str) -> list[str]:
    if model in PHYSICS:
        return ["forecast"]
    if bundled := [kind for kind in KINDS if model in bundled_names(kind)]:
        return bundled
    if not Path(model).is_file():
        names = sorted({name for kind in KINDS for name in bundled_names(kind)})
        raise ModelError(f"{model}: no such model file; the bundled models are {', '.join(names)}")
    for kind in KINDS[:-1]:
        with suppress(ModelError):
            return [ModelFile.load(model, kind).kind]
    # A damaged file fails as every kind, and this last try says why.
    return [ModelFile.load(model, KINDS[-1]).kind]
