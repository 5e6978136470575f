"""Ending a command early."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

# People press Ctrl-C more than once, which must not cut the tidying short.
TIDYING_S = 3
_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def interruptible() -> Iterator[None]:
    """Ctrl-C, SIGTERM and a closed terminal unwind the block, so that it removes what it has half written."""
    caught, caught_at = 0, -math.inf

    def interrupt(number: int, _frame: object) -> None:
        nonlocal caught, caught_at
        if time.monotonic() - caught_at > TIDYING_S:
            caught, caught_at = number, time.monotonic()
            raise KeyboardInterrupt

    def unraisable(event: Any) -> None:
        nonlocal caught_at
        if event.exc_type is not KeyboardInterrupt:
            usual_hook(event)
            return
        # It fell in a finaliser, such as those that imports run, where Python would print it and carry on.
        caught_at = -math.inf
        threading.Timer(0.05, signal.raise_signal, [caught]).start()

    # What nohup or a shell has chosen to ignore stays ignored.
    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, interrupt) for number in heeded}
    usual_hook, sys.unraisablehook = sys.unraisablehook, unraisable
    try:
        yield
    except BaseException as error:
        # Libraries turn an interruption into errors of their own. A server that was stopped has ended well.
        if caught and not (isinstance(error, SystemExit) and error.code == 0):
            _die_of(caught)
        raise
    finally:
        sys.unraisablehook = usual_hook
        for number, handler in before.items():
            signal.signal(number, signal.SIG_IGN if caught else handler)


def let_ctrl_c_end_waits() -> None:
    """Importing Polars has the system resume an interrupted wait, such as that for a thread or a worker."""
    import polars  # noqa: F401

    if hasattr(signal, "siginterrupt"):
        signal.siginterrupt(signal.SIGINT, True)


def _die_of(number: int) -> NoReturn:
    """A normal exit would wait for threads, and would let a shell's loop go on to its next command."""
    with suppress(OSError):
        sys.stdout.flush()
    if os.name == "posix":
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    os._exit(128 + number)
