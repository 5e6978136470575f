"""YAML whose every value knows its place, so that each error can name it."""

import math
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from foretrack.errors import InputError
from foretrack.files import read_within
from foretrack.learning.settings import check_names

LARGEST_BYTES = 1 << 18
_VARIABLE = re.compile(r"\$\{(\w+)(:-([^}]*))?\}")
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Entry:
    """Values stay text until their key says what they are. YAML itself would read ``1e-6`` as text."""

    file: Path
    node: yaml.Node

    @classmethod
    def read(cls, file: Path) -> "Entry":
        try:
            node = yaml.compose(read_within(file, LARGEST_BYTES, "a config"), yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise InputError(f"{file}{line}: is not YAML: {error.problem}") from None
        except (yaml.YAMLError, RecursionError):
            raise InputError(f"{file}: is not YAML in UTF-8, or is nested too deeply") from None
        if node is None:
            raise InputError(f"{file}: is empty")
        return cls(file, node)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Put this entry's place before any error in the block."""
        try:
            yield
        except InputError as error:
            raise self.error(str(error)) from None

    def error(self, problem: str) -> InputError:
        mark = self.node.start_mark
        return InputError(f"{self.file}, line {mark.line + 1}, column {mark.column + 1}: {problem}")

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    @property
    def is_blank(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode) and not self.text()

    def pairs(self, known: Collection[str] | None = None, what: str = "") -> dict[str, "Entry"]:
        if not self.is_mapping:
            raise self.error("write keys here, one a line, as in 'key: value'")
        found: dict[str, Entry] = {}
        for key, value in ((Entry(self.file, part) for part in pair) for pair in self.node.value):
            name = key.text() if known is None else key.one_of(known, what)
            if name in found:
                raise key.error(f"{name} is given twice")
            found[name] = value
        return found

    def items(self) -> list["Entry"]:
        """A lone value is a list of one."""
        listed = isinstance(self.node, yaml.SequenceNode)
        return [Entry(self.file, node) for node in self.node.value] if listed else [self]

    def text(self) -> str:
        """With ``${NAME}`` and ``${NAME:-default}`` taken from the environment."""
        if not isinstance(self.node, yaml.ScalarNode):
            raise self.error("write a single value here")

        def value(variable: re.Match[str]) -> str:
            if not os.environ.get(variable[1]) and variable[2] is None:
                raise self.error(f"set the environment variable {variable[1]}")
            return os.environ.get(variable[1]) or variable[3]

        return "" if self.node.tag.endswith(":null") else _VARIABLE.sub(value, self.node.value).strip()

    def words(self) -> list[str]:
        """A list, or one value with commas or spaces, as an environment variable would hold it."""
        return [word for item in self.items() for word in item.text().replace(",", " ").split()]

    def one_of(self, known: Collection[str], what: str) -> str:
        text = self.text()
        with self.blamed():
            check_names([text], known, what)
        return text

    def number(self) -> float:
        text = self.text()
        try:
            value = float(_SWITCHES.get(text.lower(), text))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{text!r} is not a number")
        return int(value) if value.is_integer() else value

    def count(self, most: int) -> int:
        value = self.number()
        if not isinstance(value, int) or not 1 <= value <= most:
            raise self.error(f"write a whole number from 1 to {most:,}")
        return value

    def switch(self) -> bool:
        if self.text().lower() not in _SWITCHES:
            raise self.error("write true or false")
        return _SWITCHES[self.text().lower()]
