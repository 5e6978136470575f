"""The one model file: a zip of ``manifest.json``, ONNX graphs and plain data. It holds no pickle."""

import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from foretrack.errors import ModelError
from foretrack.files import atomic

FORMAT_VERSION = 1
LARGEST_MODEL_BYTES = 1 << 30
BUNDLED = Path(__file__).parent.parent / "models"
GRAPH = "graph.onnx"
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class ModelFile:
    """``kind`` is the command that the model serves, and ``name`` is what output and messages call it."""

    kind: str
    name: str
    manifest: dict[str, Any]
    members: Mapping[str, bytes]
    path: Path | None = None

    def save(self, path: Path) -> None:
        manifest = {"format_version": FORMAT_VERSION, "kind": self.kind, **self.manifest}
        text = orjson.dumps(manifest, option=orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY)
        with atomic(path) as partial, zipfile.ZipFile(partial, "w") as archive:
            for name, content in {_MANIFEST: text, **self.members}.items():
                # A bare ZipInfo has a fixed date, so equal models are equal files.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

    @classmethod
    def load(cls, model: str | Path, kind: str) -> "ModelFile":
        """Open a bundled model by name, or any model by path."""
        names = bundled_names(kind)
        bundled = isinstance(model, str) and model in names
        path = BUNDLED / f"{model}.{kind}" if bundled else Path(model)
        if not path.is_file():
            raise ModelError(f"{model}: no such model file; the bundled {kind} models are {', '.join(names)}")
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > LARGEST_MODEL_BYTES:
                    raise ModelError(f"{path}: unpacks to over {LARGEST_MODEL_BYTES >> 20} MiB, the limit")
                members = {name: archive.read(name) for name in archive.namelist()}
            manifest = orjson.loads(members.pop(_MANIFEST))
            version, found = manifest.pop("format_version"), manifest.pop("kind")
        except (zipfile.BadZipFile, zlib.error, *MALFORMED, EOFError, OSError, RuntimeError) as error:
            raise damaged(path, error) from None
        if version != FORMAT_VERSION:
            raise ModelError(
                f"{path}: has model format {version}, and this Foretrack reads format {FORMAT_VERSION}; "
                "upgrade Foretrack"
            )
        if found != kind:
            raise ModelError(f"{path}: is a model for '{found}', and this needs one for '{kind}'")
        return cls(kind, str(model) if bundled else path.name, manifest, members, path)


# What reading a manifest of the wrong shape raises.
MALFORMED = (KeyError, TypeError, ValueError, AttributeError, IndexError)


def damaged(name: str | Path, cause: Exception | str) -> ModelError:
    return ModelError(f"{name}: is damaged or is not a Foretrack model ({cause}); copy or train it again")


def bundled_names(kind: str) -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob(f"*.{kind}"))
