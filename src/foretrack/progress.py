"""Telling how far long work has got. Nothing shows but in a thread that has set a display, as commands do."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")
Advance = Callable[[float], None]
"""Takes the share done."""
Display = Callable[[str], AbstractContextManager[Advance]]


@dataclass
class _Task:
    show: Advance
    knows_its_share: bool = False

    def advance(self, done: float) -> None:
        self.knows_its_share = True
        self.show(done)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.display: Display = lambda _: nullcontext(lambda _: None)
        self.tasks: list[_Task] = []


_thread = _Thread()


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    before, _thread.display = _thread.display, display
    try:
        yield
    finally:
        _thread.display = before


@contextmanager
def task(name: str) -> Iterator[Advance]:
    """A piece of work, as a block or a decorator. Unless it is told its share, ``steps`` inside it move it."""
    with _thread.display(name) as show:
        _thread.tasks.append(current := _Task(show))
        try:
            yield current.advance
        finally:
            _thread.tasks.pop()


def advance(done: float) -> None:
    """Tell the innermost task its share."""
    if _thread.tasks:
        _thread.tasks[-1].advance(done)


def steps(items: Iterable[Item], count: int) -> Iterator[Item]:
    """The items, each of which takes the innermost task a step on."""
    for done, item in enumerate(items, 1):
        yield item
        if count > 1 and _thread.tasks and not _thread.tasks[-1].knows_its_share:
            _thread.tasks[-1].show(done / count)
