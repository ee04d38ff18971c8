"""Responses beside the same predictors need the same decomposition, which is then made once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

_LAST: ContextVar[dict[str, Any] | None] = ContextVar("last_results", default=None)


@contextmanager
def reusing() -> Iterator[None]:
    """For this thread. Nothing is kept afterwards."""
    token = _LAST.set({})
    try:
        yield
    finally:
        _LAST.reset(token)


def reused(name: str, compute: Callable[[], T], *inputs: Any) -> T:
    """`compute()`, or the last result of that name if its `inputs` were equal to these."""
    if (last := _LAST.get()) is None:
        return compute()
    if name not in last or not all(map(_same, inputs, last[name][0])):
        last[name] = inputs, compute()
    result: T = last[name][1]
    return result


def _same(a: Any, b: Any) -> bool:
    return a is b or (np.array_equal(a, b) if isinstance(a, np.ndarray) else bool(a == b))
