"""How ``--help`` is laid out: the order of commands, whole summaries, and a telling name for each value."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup

from foretrack.cli.stopping import let_ctrl_c_end_waits

Function = TypeVar("Function", bound=Callable[..., Any])

_ORDER = "demo forecast detect anomaly route load serve ingest fetch train evaluate sweep report"
# An option means the same in every command. Any that is not here, and names no metavar itself, takes a file.
_VALUES = {
    "DURATION": "horizon every budget clock-spread history-age",
    "MODEL": "model route-model from forecaster member beside",
    "NAME": "architecture optimiser protocol without measure",
    "N": "per-thousand seed workers windows port speed",
    "NM": "close-nm",
    "FT": "close-ft",
    "TRACKS": "validation history",
    "BOX|FILE": "region",
    "TEXT": "credit",
}
_VALUE_OF = {f"--{option}": value for value, options in _VALUES.items() for option in options.split()}


class Commands(typer.Typer):
    def __init__(self, help: str, **settings: Any) -> None:
        super().__init__(help=help, cls=_Group, no_args_is_help=True, rich_markup_mode=None, **settings)

    def command(self, name: str | None = None, **settings: Any) -> Callable[[Function], Function]:
        return super().command(name, cls=_Command, **settings)


class _Group(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [*filter(self.commands.__contains__, dict.fromkeys([*_ORDER.split(), *self.commands]))]


class _Command(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        let_ctrl_c_end_waits()
        return super().invoke(ctx)

    def get_short_help_str(self, limit: int = 0) -> str:
        return re.split(r"(?<=\.)\s", self.help or "")[0]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(_spelled(each) for each in self.params if _is_argument(each))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        parameters: list[Any] = self.get_params(ctx)
        for each in parameters:
            if _is_argument(each):
                sections["Arguments"].append((_spelled(each), each.help or ""))
            elif not each.hidden:
                each.metavar = each.metavar or _VALUE_OF.get(each.opts[0], "FILE")
                sections[each.rich_help_panel or "Options"].append(each.get_help_record(ctx))
        for title in sorted(sections, key=lambda title: title not in ("Arguments", "Options")):
            with formatter.section(title):
                formatter.write_dl(sections[title])


def _is_argument(parameter: Any) -> bool:
    return parameter.param_type_name == "argument" and not parameter.hidden


def _spelled(argument: Any) -> str:
    name = (argument.metavar or argument.name.upper()) + "..." * (argument.nargs != 1)
    return name if argument.required else f"[{name}]"
