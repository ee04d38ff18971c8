"""The one error and the one warning, and the wording they share."""

import contextlib
import difflib
import importlib
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from types import FrameType, ModuleType

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_OWN = _PACKAGE, contextlib.__file__
_HELD: ContextVar[list[str] | None] = ContextVar("held_warnings", default=None)


class BayeslinError(ValueError):
    """A `ValueError` that the caller can put right. The message names the cause and the remedy.

    >>> try:
    ...     bl.fit("y ~ hieght", {"height": [1, 2, 3, 4], "y": [2, 4, 5, 9]})
    ... except bl.BayeslinError as error:
    ...     print(error)
    There is no column 'hieght' in the data. Did you mean 'height'?
    """

    __module__ = "bayeslin"


class BayeslinWarning(UserWarning):
    """The result stands, but there is something to know before relying on it.

    >>> import warnings
    >>> rows = {"x": [1, 2, 3, 4, 5], "twice": [2, 4, 6, 8, 10], "y": [3, 5, 8, 9, 11]}
    >>> with warnings.catch_warnings(action="ignore", category=bl.BayeslinWarning):
    ...     bl.mle("y ~ x + twice", rows).coef.round(1)
    array([1.2, 2. , nan])
    """

    __module__ = "bayeslin"


@contextlib.contextmanager
def holding_warnings() -> Iterator[list[str]]:
    """Gather this thread's warnings for someone else to raise. Python's filters are shared."""
    held: list[str] = []
    token = _HELD.set(held)
    try:
        yield held
    finally:
        _HELD.reset(token)


def warn(message: str) -> None:
    """Warn at the caller's line, however deep in the package the cause was found."""
    if (held := _HELD.get()) is not None:
        held.append(message)
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_OWN):
        frame = frame.f_back
        level = level + 1
    warnings.warn(message, BayeslinWarning, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BayeslinError(
            f"This needs {module}, which is not installed. "
            f'In a clone of bayeslin, run: pip install ".[{extra}]"'
        ) from error


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    folded = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(name.casefold(), folded, n=1)
    if close:
        return f"Did you mean {folded[close[0]]!r}?"
    return f"The choices are {listing(folded.values(), 12)}." if folded else "There are none."


def given(value: object) -> str:
    """Names a wrong argument. A class may say more than its name, in `_as_given`."""
    return str(getattr(value, "_as_given", type(value).__name__))


def counted(number: float, noun: str) -> str:
    """`1 row`, `1,200 rows`, `2.5 rows`."""
    text = f"{number:,.0f}" if number == round(number) else f"{number:,.6g}"
    return f"{text} {noun}{'' if number == 1 else 's'}"


def backticked(name: str) -> str:
    """A column's name as a formula must write it."""
    return name if name.isidentifier() else f"`{name}`"
