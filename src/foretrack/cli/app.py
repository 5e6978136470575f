"""The command groups, and the options that several commands share.

Command modules import the heavy packages inside their functions, which keeps ``--help`` quick.
"""

from pathlib import Path
from typing import Annotated

import typer

from foretrack.cli.help import Commands

app = Commands(
    "Foretrack learns from recorded flights how an airspace is flown.",
    epilog="Start with 'foretrack demo'. 'foretrack COMMAND --help' tells more.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
train = Commands("Train a model on your own flights.")
evaluate = Commands("Measure a model beside the baselines.")
app.add_typer(train, name="train")
app.add_typer(evaluate, name="evaluate")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"foretrack {version('foretrack')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


Tracks = Annotated[list[str], typer.Argument(help="Files, folders or globs of tracks.", show_default=False)]
Flights = Annotated[
    list[str] | None, typer.Option(help="Table of flight details, joined on flight_id. May be repeated.")
]
Model = Annotated[str, typer.Option(help="A model file, or the name of a bundled model.")]
Out = Annotated[Path | None, typer.Option(help="Write here. The extension picks the format.")]
ModelOut = Annotated[Path, typer.Option("--out", help="The model file to write.")]
Budget = Annotated[str, typer.Option(help="The longest that training may take, such as 90s or 20m.")]
From = Annotated[str | None, typer.Option("--from", help="Continue from this model file or bundled model.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of all random choices.")]
