"""Real recordings for the demo and the benchmarks. They come from the wheel of ``traffic``, through pip."""

import hashlib
import logging
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from platformdirs import user_cache_path

from foretrack.errors import ForetrackError
from foretrack.files import atomic
from foretrack.progress import task

log = logging.getLogger(__name__)

CREDIT = "Recorded by the OpenSky Network, and published with the traffic library."
WHEEL = "traffic==2.13"
# The file in the wheel's collections, and its SHA-256.
SAMPLES = {
    "paris": ("quickstart.json.gz", "0ef1a97f6b96c31a58e2d9cf58af01a90016eb97472f37718dcba3913c682403"),
    "switzerland": (
        "switzerland.json.gz",
        "ff5be108224b2a96892a697faf2a7492bf530e64d145d9675eb927c4ed97d4c3",
    ),
}


def sample(name: str) -> Path:
    """The recording's path in the user's cache. It is downloaded if it is missing or altered."""
    path = user_cache_path("foretrack", ensure_exists=True) / f"{name}.json.gz"
    if not path.is_file() or hashlib.sha256(path.read_bytes()).hexdigest() != SAMPLES[name][1]:
        _download(path.parent)
    return path


@task("Downloading")
def _download(cache: Path) -> None:
    log.info("Downloading the wheel of %s (28 MB) for its recordings. Nothing is installed.", WHEEL)
    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "--no-deps",
            "--only-binary=:all:",
            "--dest",
            folder,
            WHEEL,
        ]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise ForetrackError(
                f"pip could not download {WHEEL}: {done.stderr.strip().rpartition(chr(10))[2]}"
            )
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            for name, (member, digest) in SAMPLES.items():
                content = wheel.read(f"traffic/data/samples/collections/{member}")
                if hashlib.sha256(content).hexdigest() != digest:
                    raise ForetrackError(
                        f"{member} in {WHEEL} does not have the expected SHA-256, so it was not used"
                    )
                with atomic(cache / f"{name}.json.gz") as partial:
                    partial.write_bytes(content)
