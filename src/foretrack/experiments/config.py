"""A sweep's config, read and checked before any work is done."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import chain
from pathlib import Path

from foretrack.airspace.region import Region
from foretrack.errors import InputError
from foretrack.experiments.data import Data, check_airports
from foretrack.experiments.document import Entry
from foretrack.experiments.records import Choices, Value
from foretrack.experiments.subjects import SUBJECTS, Order, Subject
from foretrack.readers import ReadOptions, expand
from foretrack.units import seconds

SHIPPED = Path(__file__).parent / "configs"
MOST_POINTS = 10_000
_KEYS = (
    "model",
    "settings",
    "search",
    "method",
    "trials",
    "seeds",
    "objective",
    "prune",
    "at_once",
    "budget",
    "keep",
    "mlflow",
)
_DATA_KEYS = tuple(dict.fromkeys(key for subject in SUBJECTS.values() for key in subject.data_keys))


@dataclass(frozen=True)
class Span:
    low: float
    high: float
    log: bool
    whole: bool


@dataclass(frozen=True)
class Config:
    """``points`` is how many combinations are tried, each with every seed. ``mlflow`` may be a server's address."""

    name: str
    model: str
    data: Data
    settings: Choices
    search: dict[str, list[Value] | Span]
    method: str
    points: int
    seeds: list[int]
    objective: str
    prune: bool
    at_once: int
    budget_s: float
    keep: str
    mlflow: bool | str
    folder: Path = field(default_factory=Path.cwd)

    def named_files(self) -> dict[str, str]:
        """A digest of each file that a choice names: a network of the user's own, or a forecaster."""
        lists = (values for values in self.search.values() if isinstance(values, list))
        names = (re.sub(r"(?<=\.py):\w+$", "", str(value)) for value in chain(self.settings.values(), *lists))
        return {name: sha256(Path(name).read_bytes()).hexdigest() for name in names if Path(name).is_file()}

    def order(self, choices: Choices, seed: int) -> Order:
        """A setting applies to the architectures that have it."""
        subject, chosen = SUBJECTS[self.model], self.settings | choices
        architecture = str(chosen.get("architecture", "foretrack"))
        if ".py:" in architecture:
            architecture = str(self.folder / architecture)
        words = {name: str(chosen[name]) for name in subject.words if name in chosen}
        numbers = {
            name: float(chosen[name]) for name in subject.setting_names(architecture) if name in chosen
        }
        return Order(architecture, words, numbers, seed, self.budget_s)


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def config_path(config: str | Path) -> Path:
    if Path(config).is_file():
        return Path(config)
    if config not in shipped_names():
        raise InputError(f"{config}: no such file; the shipped configs are {', '.join(shipped_names())}")
    return SHIPPED / f"{config}.yaml"


def read_config(config: str | Path, reading: ReadOptions | None = None) -> Config:
    """``config`` is a path, or the name of a shipped config."""
    root = Entry.read(config_path(config))
    pairs = root.pairs(_KEYS + _DATA_KEYS, "a key of a sweep")
    given = {key: entry for key, entry in pairs.items() if not entry.is_blank}
    for needed in ("model", "tracks"):
        if needed not in given:
            raise InputError(f"{root.file}: needs the key '{needed}'")
    model = given["model"].one_of(SUBJECTS, "a kind of model")
    subject = SUBJECTS[model]
    root.pairs(_KEYS + subject.data_keys, f"a key of a sweep over {model} models")

    def choice(key: str, known: tuple[str, ...], what: str) -> str:
        return given[key].one_of(dict.fromkeys(known), what) if key in given else known[0]

    settings, search = _space(given, subject)
    method, budget_s = choice("method", ("grid", "optuna"), "a method"), math.inf
    if "budget" in given:
        text = given["budget"].text()
        with given["budget"].blamed():
            budget_s = seconds(text)
    mlflow = given.get("mlflow")
    return Config(
        root.file.stem,
        model,
        _data(given, subject, reading or ReadOptions()),
        settings,
        search,
        method,
        _points(given, search, method),
        _seeds(given["seeds"]) if "seeds" in given else [0],
        choice("objective", (*subject.measures, "loss"), f"a measure of {model} models"),
        "prune" in given and given["prune"].switch(),
        given["at_once"].count(1000) if "at_once" in given else 4,
        budget_s,
        choice("keep", ("best", "all", "none"), "a choice of models to keep"),
        True if mlflow is None else mlflow.text() if "://" in mlflow.text() else mlflow.switch(),
    )


def _data(given: Mapping[str, Entry], subject: type[Subject], reading: ReadOptions) -> Data:
    files: dict[str, list[str]] = {}
    for key in subject.data_keys:
        for item in given[key].items() if key in given and key not in ("airports", "region") else []:
            if path := item.text():
                with item.blamed():
                    expand(path)
                # Workers may run in another folder.
                files.setdefault(key, []).append(str(Path(path).expanduser().absolute()))
    if "tracks" not in files:
        raise given["tracks"].error("name the tracks to train on")
    codes = given["airports"].words() if "airports" in given else []
    if codes:
        with given["airports"].blamed():
            check_airports(codes)
    region = ",".join(item.text() for item in given["region"].items()) if "region" in given else None
    if region:
        with given["region"].blamed():
            Region.parse(region)
    return Data(files, codes, region, reading)


def _space(
    given: Mapping[str, Entry], subject: type[Subject]
) -> tuple[Choices, dict[str, list[Value] | Span]]:
    sections = [given[key] for key in ("settings", "search") if key in given]
    named = [
        item
        for section in sections
        if (entry := section.pairs().get("architecture"))
        for item in entry.items()
    ]
    known: dict[str, str] = {} if named else dict.fromkeys(subject.setting_names("foretrack"), "foretrack")
    for item in named:
        architecture = item.text()
        with item.blamed():
            known |= dict.fromkeys(subject.setting_names(architecture), architecture)
    words = ("architecture", *subject.words)
    what = f"a setting of {' or '.join(item.text() for item in named) or 'foretrack'}"

    def value(name: str, entry: Entry) -> Value:
        if entry.is_blank:
            raise entry.error(f"give {name} a value")
        if name in words:
            text = " ".join(entry.words()) if name == "without" else entry.text()
            with entry.blamed():
                subject.recipe(Order("foretrack", {name: text}, {}))
            return text
        number = entry.number()
        with entry.blamed():
            subject.recipe(Order(known[name], {}, {name: number}))
        return number

    def options(name: str, entry: Entry) -> list[Value] | Span:
        if name in fixed:
            raise entry.error(f"{name} is under both settings and search")
        if not entry.is_mapping:
            values = [value(name, item) for item in entry.items()]
            if not values or len(set(values)) < len(values):
                raise entry.error(f"list the values of {name}, each once")
            return values
        parts = entry.pairs(("from", "to", "log", "whole"), "a key of a range")
        if name in words or not {"from", "to"} <= parts.keys():
            raise entry.error("a range of numbers is written {from: 0.001, to: 0.1, log: true}")
        low, high = (float(value(name, parts[end])) for end in ("from", "to"))
        log, whole = (key in parts and parts[key].switch() for key in ("log", "whole"))
        if not low < high or (log and low <= 0):
            raise entry.error("a range must rise, and with log it must start above 0")
        try:
            subject.recipe(Order(known[name], {}, {name: low + 1 if whole else low + (high - low) / math.pi}))
        except InputError as error:
            raise entry.error(f"{error}; add 'whole: true', or list the values") from None
        return Span(low, high, log, whole)

    fixed, searched = (
        given[key].pairs((*words, *known), what) if key in given else {} for key in ("settings", "search")
    )
    return (
        {name: value(name, entry) for name, entry in fixed.items()},
        {name: options(name, entry) for name, entry in searched.items()},
    )


def _points(given: Mapping[str, Entry], search: Mapping[str, list[Value] | Span], method: str) -> int:
    if method == "optuna":
        if "trials" not in given or not search:
            raise given["method"].error("optuna needs the keys 'search' and 'trials'")
        return given["trials"].count(MOST_POINTS)
    if "trials" in given:
        raise given["trials"].error("a grid tries every combination; 'trials' is for 'method: optuna'")
    points = 1
    for name, values in search.items():
        if isinstance(values, Span):
            raise given["search"].pairs()[name].error("a grid needs a list; a range is for 'method: optuna'")
        points *= len(values)
    if points > MOST_POINTS:
        raise given["search"].error(f"that is {points:,} combinations, and the limit is {MOST_POINTS:,}")
    return points


def _seeds(entry: Entry) -> list[int]:
    words = entry.words()
    seeds = [int(word) for word in words if word.isdecimal() and len(word) <= 9]
    if not words or len(set(seeds)) < len(words):
        raise entry.error("list different whole numbers of up to nine digits, such as [0, 1, 2]")
    return seeds
