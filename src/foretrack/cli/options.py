"""Giving several commands one group of options."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

Command = Callable[..., None]


def option_group(
    parameter: str, options: Mapping[str, Any], build: Callable[..., object]
) -> Callable[[Command], Command]:
    """A decorator that replaces a command's ``parameter`` with the ``options``, and passes it ``build(**options)``.

    Put it below ``@app.command()``. The parameter may be keyword-only, and needs no default.
    """

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.name != parameter]
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in options.items()
        ]

        @wraps(command)
        def with_options(**arguments: Any) -> None:
            built = build(**{name: arguments.pop(name) for name in options})
            command(**arguments, **{parameter: built})

        with_options.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        with_options.__annotations__ = {each.name: each.annotation for each in own + added}
        return with_options

    return decorate
