"""Numba kernels that are compiled once, with a word to the user, and then kept on disk."""

import functools
import gc
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import event
from numba.extending import is_jitted

F = TypeVar("F", bound=Callable[..., Any])


@overload
def compiled(function: F) -> F: ...
@overload
def compiled(**options: Any) -> Callable[[F], F]: ...
def compiled(function: F | None = None, **options: Any) -> F | Callable[[F], F]:
    """`numba.njit`, without the GIL. Numba caches beside the source, or in the user's home."""
    if function is None:
        return functools.partial(compiled, **options)
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    # Numba names the cache after the function, and discards it only if the function's own file
    # changes. So whatever else is compiled into it must be part of that name.
    name = function.__qualname__
    function.__qualname__ = f"{name}.{_fingerprint(function.__globals__, options)}"
    try:
        return cast(F, numba.njit(function, cache=True, **options))
    except RuntimeError:  # neither place can be written
        _Notice.can_cache = False
        return cast(F, numba.njit(function, **options))
    finally:
        function.__qualname__ = name


def _fingerprint(module: dict[str, Any], options: dict[str, Any]) -> str:
    """A digest of a module's source, its constants, and in turn the kernels that it imports."""
    digest = hashlib.blake2b(Path(module["__file__"]).read_bytes(), digest_size=6)
    settings = {name: sorted(v) if isinstance(v, set) else v for name, v in options.items()}
    digest.update(repr(settings).encode())
    for name, value in module.items():
        if isinstance(value, int | float):
            digest.update(f"{name}={value!r}".encode())
        elif is_jitted(value) and value.py_func.__globals__ is not module:
            digest.update(_fingerprint(value.py_func.__globals__, {}).encode())
    return digest.hexdigest()


class _Notice(event.Listener):  # type: ignore[misc]
    """Numba sends this event only when it finds nothing in its cache."""

    can_cache = True
    is_given = False

    def on_start(self, started: Any) -> None:
        if not self.is_given and _is_ours(started):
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


class _Uncollected(event.Listener):  # type: ignore[misc]
    """The compiler makes millions of objects. Searching them for garbage is a tenth of its time."""

    _paused_for = None

    def on_start(self, started: Any) -> None:
        if gc.isenabled() and _is_ours(started):
            self._paused_for = started.data
            gc.disable()

    def on_end(self, ended: Any) -> None:
        if ended.data is self._paused_for:
            self._paused_for = None
            gc.enable()


def _is_ours(compilation: Any) -> bool:
    return bool(compilation.data["dispatcher"].py_func.__module__.startswith("bayeslin."))


event.register("numba:compile", _Notice())
event.register("numba:compile", _Uncollected())
