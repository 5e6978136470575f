"""Checking the names and numbers that users choose for training."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches

from foretrack.errors import InputError

# The least and the most of each setting. Where both are integers, so must the setting be.
Ranges = Mapping[str, tuple[float, float]]

OPTIMISERS = ("muon", "adam", "rmsprop")
LOOP_RANGES: Ranges = {
    "batch": (4, 65_536),
    "learning_rate": (0.0, 1.0),
    "weight_decay": (0.0, 10.0),
    "steps": (0, 100_000_000),
    "checks": (1, 1000),
}


def check_names(names: Iterable[object], known: Collection[str], what: str) -> None:
    for name in names:
        if not isinstance(name, str) or name not in known:
            close = get_close_matches(str(name), known, 1)
            hint = f" (did you mean {close[0]}?)" if close else ""
            choices = f"choose from {', '.join(known)}" if known else "there are none"
            raise InputError(f"{name!r} is not {what}{hint}; {choices}")


def check_ranges(settings: Mapping[str, float], ranges: Ranges) -> None:
    for name in settings.keys() & ranges.keys():
        (least, most), value = ranges[name], settings[name]
        if not least <= value <= most:
            raise InputError(f"{name} must be from {least:g} to {most:g}, not {value:g}")
        if isinstance(least, int) and isinstance(most, int) and value != int(value):
            raise InputError(f"{name} must be a whole number, not {value:g}")


def check_settings(settings: Mapping[str, float], ranges: Ranges, owner: str) -> None:
    check_names(settings, ranges, f"a setting of {owner}")
    check_ranges(settings, ranges)


def check_optimiser(name: str | None) -> None:
    check_names([name] if name is not None else [], OPTIMISERS, "an optimiser")
