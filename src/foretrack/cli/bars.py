"""Progress on a terminal."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from foretrack.output.text import printable
from foretrack.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress


class Bars:
    """A line on standard error for each running task, gone once it ends. Pipes and files get nothing."""

    @contextmanager
    def __call__(self, name: str) -> Iterator[Advance]:
        if not sys.stderr.isatty():
            yield lambda _: None
            return
        lines = self._lines
        with ExitStack() as stack:
            if not lines.tasks:
                stack.callback(lines.stop)
                lines.start()
            line = lines.add_task(printable(name), total=None)
            stack.callback(lines.remove_task, line)
            # Rich stops the clock of a task that is complete, and there may be more to do after the last step.
            yield lambda done: lines.update(line, total=1, completed=min(done, 0.99))

    @cached_property
    def _lines(self) -> "Progress":
        from rich import progress
        from rich.console import Console

        return progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(file=sys.stderr, soft_wrap=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=5,
        )
