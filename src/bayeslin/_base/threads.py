"""Work on all cores, in order, with a bounded number of items in hand."""

import functools
import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
U = TypeVar("U")

_THREADED_COLUMNS = 2_000

_local = threading.local()
_lock = threading.RLock()  # the garbage collector may end a hold while another is being taken
_holders: list[Any] = []


def cores() -> int:
    """The threads that the caller may start: one, if it is a worker itself."""
    if getattr(_local, "is_worker", False):
        return 1
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@functools.cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy brings its own BLAS, which must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The setting is process-wide, so the last one out restores it."""
    with _lock:
        _holders.append(_holders[0] if _holders else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            limiter = _holders.pop()
            if not _holders:
                limiter.restore_original_limits()


def blas_for(columns: int) -> AbstractContextManager[None]:
    """For small factors, waking BLAS's threads costs more than they save, and they then spin."""
    return serial_blas() if columns < _THREADED_COLUMNS else nullcontext()


def _become_worker(is_over: threading.Event) -> None:
    _local.is_worker = True
    _local.is_over = is_over


def stop_if_unwanted() -> None:
    """End a worker's long task once nobody waits for it: Ctrl-C reaches only the main thread."""
    if (is_over := getattr(_local, "is_over", None)) and is_over.is_set():
        raise CancelledError


@contextmanager
def as_worker() -> Iterator[None]:
    """Start no threads, for code that someone else's pool is running."""
    was_worker = getattr(_local, "is_worker", False)
    _local.is_worker = True
    try:
        with serial_blas():
            yield
    finally:
        _local.is_worker = was_worker


def ordered_map(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """`map` on a pool of threads. The next items are fetched while the pool computes."""
    source = iter(items)
    try:
        yield from _pooled(function, source)
    finally:
        # An error's traceback would keep an earlier pool alive, and its hold on BLAS with it.
        if isinstance(source, Generator):
            source.close()


def _pooled(function: Callable[[T], U], items: Iterator[T]) -> Iterator[U]:
    first = list(itertools.islice(items, 2))
    workers = cores() if len(first) > 1 else 1
    items = itertools.chain(first, items)
    if workers == 1:
        yield from map(function, items)
        return
    pending: deque[Future[U]] = deque()
    with serial_blas():
        is_over = threading.Event()
        pool = ThreadPoolExecutor(workers, initializer=_become_worker, initargs=(is_over,))
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > workers + 1:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            is_over.set()
            pool.shutdown(cancel_futures=True)


def spans(n: int, size: int) -> list[slice]:
    """Cut n rows into slices of `size`. No rows give one empty slice."""
    size = max(size, 1)
    return [slice(start, min(start + size, n)) for start in range(0, max(n, 1), size)]
