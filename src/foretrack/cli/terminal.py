"""What commands print. Results go to standard output, and all else to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import polars as pl

from foretrack.output.text import cell

if TYPE_CHECKING:
    from foretrack.learning.loop import Check


def show(table: pl.DataFrame, most: int | None = 20) -> None:
    """Print a table in aligned columns. No value is cut short, however narrow the terminal."""
    shown = table if most is None else table.head(most)
    rows = [table.columns, *([cell(value) for value in row] for row in shown.iter_rows())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    align = [str.rjust if dtype.is_numeric() else str.ljust for dtype in table.dtypes]
    for row in rows:
        print(
            "  ".join(pad(text, width) for pad, text, width in zip(align, row, widths, strict=True)).rstrip()
        )
    if shown.height < table.height:
        print(f"{table.height - shown.height:,} more rows; --out FILE writes them all", file=sys.stderr)


@contextmanager
def progress(task: str) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share done. A bar shows on a terminal, and nothing elsewhere."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bars:
        bar = bars.add_task(task, total=1)
        yield lambda done: bars.update(bar, completed=done)


def show_check(check: "Check") -> None:
    print(
        f"{check.done:4.0%}  step {check.step:,}  {check.seconds:.0f} s  "
        f"loss {check.training_loss:.4f}  held out {check.held_out_loss:.4f}",
        file=sys.stderr,
    )
