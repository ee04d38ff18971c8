"""The command line. Results go to standard output; progress and warnings to standard error."""

import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from bayeslin._base.atomic import transaction
from bayeslin._base.errors import BayeslinError, BayeslinWarning
from bayeslin._base.signals import ending_cleanly, ignore_from_now_on

_NO_LOCAL_READING = re.compile(r"--scheduler|--help|(^| )-h\b|^$")


def program() -> int:
    """`main`, with the liberties that only the owner of a process may take."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack ², or a name's letters
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    if sys.argv[1:2] in (["fit"], ["predict"], ["update"]) and not _NO_LOCAL_READING.search(
        " ".join(sys.argv[2:])
    ):
        _keep_arrow_from_pandas()
    status = main(before_commit=ignore_from_now_on)
    gc.freeze()  # or exiting would search all those objects several times
    try:
        _flush()
    except OSError:  # it has been reported; Python would try again, and change the status
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return status


class _NoPandas:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def _keep_arrow_from_pandas() -> None:
    """Arrow asks once whether it can import pandas, and that takes longer than a small fit."""
    import pyarrow

    sys.meta_path.insert(0, _NoPandas)
    try:
        pyarrow.array([])
    finally:
        sys.meta_path.remove(_NoPandas)


def main(argv: list[str] | None = None, before_commit: Callable[[], None] = lambda: None) -> int:
    """Run one command, and return the exit status: 2 for a mistake that the user can mend.

    Files change last of all, so a command that fails has changed none.
    """
    from bayeslin._cli.commands import app

    with warnings.catch_warnings(), ending_cleanly():
        warnings.simplefilter("ignore", DeprecationWarning)  # between dependencies, not the user's
        warnings.simplefilter("always", BayeslinWarning)
        warnings.showwarning = partial(_show_once, set())
        try:
            with transaction():
                try:  # given no arguments, Click on Windows would expand ~ and * in a formula
                    app(sys.argv[1:] if argv is None else argv, prog_name="bayeslin")
                except SystemExit as stop:
                    if stop.code:
                        raise
                _flush()
                before_commit()
        except (BayeslinError, OSError) as error:  # such as a full disk behind standard output
            with suppress(OSError):
                print(f"Error: {error}", file=sys.stderr)
            return 2
        except SystemExit as stop:
            return int(stop.code or 0)
    return 0


def _flush() -> None:
    if sys.stdout is not None:
        sys.stdout.flush()


def _show_once(shown: set[str], message: Warning | str, *_: Any, **__: Any) -> None:
    if str(message) not in shown:
        shown.add(str(message))
        print(f"Warning: {message}", file=sys.stderr)
