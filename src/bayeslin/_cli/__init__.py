"""The command line. Results go to standard output; progress and warnings to standard error."""

import io
import sys
import warnings
from typing import Any

from bayeslin._base.errors import BayeslinError, BayeslinWarning


def main(argv: list[str] | None = None) -> int:
    """Run one command, and return the exit status: 2 for a mistake that the user can mend."""
    from bayeslin._cli.commands import app

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may lack ², or a name's letters
    with warnings.catch_warnings():
        warnings.simplefilter("always", BayeslinWarning)
        warnings.showwarning = _show_warning
        try:
            app(argv, prog_name="bayeslin")
        except BayeslinError as error:
            print(f"Error: {error}", file=sys.stderr)
            return 2
        except SystemExit as stop:
            return int(stop.code or 0)
    return 0


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
