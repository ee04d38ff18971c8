"""The command line. Results go to standard output; progress and warnings to standard error."""

import io
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from bayeslin._base.errors import BayeslinError, BayeslinWarning


def main(argv: list[str] | None = None) -> int:
    """Run one command, and return the exit status: 2 for a mistake that the user can mend."""
    from bayeslin._cli.commands import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack ², or a name's letters
    with warnings.catch_warnings(), _ending_cleanly():
        warnings.simplefilter("always", BayeslinWarning)
        warnings.showwarning = partial(_show_once, set())
        try:
            try:
                app(argv, prog_name="bayeslin")
            finally:
                sys.stdout.flush()
        except (BayeslinError, OSError) as error:  # such as a full disk behind standard output
            print(f"Error: {error}", file=sys.stderr)
            return 2
        except SystemExit as stop:
            return int(stop.code or 0)
    return 0


@contextmanager
def _ending_cleanly() -> Iterator[None]:
    """Let `kill` unwind as Ctrl-C does, so that no half-written file is left."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _show_once(shown: set[str], message: Warning | str, *_: Any, **__: Any) -> None:
    if str(message) not in shown:
        shown.add(str(message))
        print(f"Warning: {message}", file=sys.stderr)
