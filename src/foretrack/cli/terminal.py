"""What commands print. Results go to standard output, and all else to standard error."""

import sys
from typing import TYPE_CHECKING

import polars as pl

from foretrack.output.text import cell
from foretrack.progress import advance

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


def show_check(check: "Check") -> None:
    advance(check.done)
    print(
        f"{check.done:4.0%}  step {check.step:,}  {check.seconds:.0f} s  "
        f"loss {check.training_loss:.4f}  held out {check.held_out_loss:.4f}",
        file=sys.stderr,
    )
