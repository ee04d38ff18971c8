"""Numba kernels that are compiled once, with a word to the user, and then kept on disk."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])


@overload
def compiled(function: F) -> F: ...
@overload
def compiled(**options: Any) -> Callable[[F], F]: ...
def compiled(function: F | None = None, **options: Any) -> F | Callable[[F], F]:
    """`numba.njit`, without the GIL. Numba caches beside the source, or in the user's home."""
    if function is None:
        return functools.partial(compiled, **options)
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return cast(F, numba.njit(function, cache=True, **options))
    except RuntimeError:  # neither place can be written
        _Notice.can_cache = False
        return cast(F, numba.njit(function, **options))


class _Notice(event.Listener):  # type: ignore[misc]
    """Numba sends this event only when it finds nothing in its cache."""

    can_cache = True
    is_given = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__
        if not self.is_given and module.startswith("bayeslin."):
            self.is_given = True
            when = (
                "once per install"
                if self.can_cache
                else "on every run until NUMBA_CACHE_DIR names a writable folder"
            )
            print(
                f"bayeslin is compiling a solver. This takes some seconds, {when}.", file=sys.stderr
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
