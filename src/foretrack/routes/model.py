"""What a route model file holds."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import orjson

from foretrack.airspace.region import Region
from foretrack.arrays import Array
from foretrack.errors import InputError, ModelError
from foretrack.learning.modelfile import GRAPH, MALFORMED, ModelFile, damaged
from foretrack.learning.runtime import Graph
from foretrack.routes.profiles import ANY_TYPE, Profiles
from foretrack.routes.stations import Vocabulary

KIND = "route"
GENERAL = "general"
ARCHITECTURES = ("foretrack", "muac")
LAYOUT = 1
WEIGHER = "weigher.onnx"
TOKENS = "tokens.json"


@dataclass(frozen=True)
class RouteModel:
    """A model with no ``region`` has no network for filed plans, and keeps them."""

    file: ModelFile
    architecture: str
    region: Region | None
    knows_reservations: bool
    profiles: Profiles
    vocabularies: dict[str, Vocabulary]

    @classmethod
    def load(cls, model: str | Path | ModelFile) -> Self:
        file = model if isinstance(model, ModelFile) else ModelFile.load(model, KIND)
        try:
            manifest = file.manifest
            if manifest["layout"] != LAYOUT:
                raise ModelError(f"{file.name}: has a newer layout of route model; upgrade Foretrack")
            profiles = Profiles(**manifest["profiles"])
            profiles.types[ANY_TYPE]
            region = Region(**manifest["region"]) if manifest["region"] else None
            keys = orjson.loads(file.members[TOKENS]) if region else {}
            vocabularies = {name: Vocabulary(np.array(each, np.int64)) for name, each in keys.items()}
            knows = "reservations" in manifest["inputs"]
            return cls(file, manifest["architecture"], region, knows, profiles, vocabularies)
        except (*MALFORMED, InputError) as error:
            raise damaged(file.name, error) from None

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.file, GRAPH)

    @cached_property
    def weigher(self) -> Graph:
        return Graph(self.file if WEIGHER in self.file.members else ModelFile.load(GENERAL, KIND), WEIGHER)


def with_tokens(inputs: dict[str, Array], vocabularies: dict[str, Vocabulary]) -> dict[str, Array]:
    return inputs | {name: vocabulary.tokens(inputs[name]) for name, vocabulary in vocabularies.items()}
