"""The command groups, and the options that several commands share.

Command modules import the heavy packages inside their functions, which keeps ``--help`` quick.
"""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Foretrack learns from recorded flights how an airspace is flown.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
train = typer.Typer(help="Train a model on your own flights.", no_args_is_help=True, rich_markup_mode=None)
evaluate = typer.Typer(
    help="Measure a model beside the baselines.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(train, name="train")
app.add_typer(evaluate, name="evaluate")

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
