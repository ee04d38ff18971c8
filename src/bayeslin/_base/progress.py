"""Progress bars on standard error, for slow work on a terminal."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from bayeslin._base.threads import stop_if_unwanted

_PATIENCE = 0.5  # seconds; quicker work shows nothing


class _Board:
    """The bars on show. Work that is nested, or on several threads, shares the one display."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # the garbage collector may end a reader's bar
        self.display: Any = None

    def add(self, label: str, total: float | None) -> int:
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with self._lock:
            if self.display is None:
                console = Console(stderr=True)
                self.display = Progress(console=console, transient=True, redirect_stdout=False)
            task: int = self.display.add_task(escape(label), total=total)
            return task

    def remove(self, task: int) -> None:
        with self._lock:
            self.display.remove_task(task)
            if not self.display.tasks:
                display = self.display
                self.display = None
                display.stop()


_board = _Board()


@contextmanager
def progress(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each further amount done."""
    began = time.monotonic()
    done = 0.0
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    task: int | None = None

    def advance(amount: float) -> None:
        nonlocal task, done
        stop_if_unwanted()
        done += amount
        if task is None and on_terminal and time.monotonic() - began > _PATIENCE:
            task = _board.add(label, total)
            _board.display.start()  # after the task is known, so that Ctrl-C restores the cursor
        if task is not None:
            _board.display.update(task, completed=done)

    try:
        yield advance
    finally:
        if task is not None:
            _board.remove(task)
