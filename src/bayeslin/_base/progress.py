"""A progress bar on standard error, for slow work on a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_PATIENCE = 0.5  # seconds; quicker work shows nothing


@contextmanager
def progress(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each further amount done."""
    began, done = time.monotonic(), 0.0
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    bar: Any = None

    def advance(amount: float) -> None:
        nonlocal bar, done
        done += amount
        if bar is None and on_terminal and time.monotonic() - began > _PATIENCE:
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bar.add_task(escape(label), total=total)
            stack.enter_context(bar)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield advance
