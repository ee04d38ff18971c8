"""Signals that would end the program on the spot, turned into an orderly exit."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_NAMES = "SIGTERM", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2", "SIGXCPU", "SIGBREAK"
_ENDING = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@contextmanager
def ending_cleanly() -> Iterator[None]:
    """Let them unwind as Ctrl-C does. One that is handled or ignored, as by nohup, stays so."""
    taken = [n for n in _ENDING if _is_main_thread() and signal.getsignal(n) == signal.SIG_DFL]
    is_ending = False

    def end(number: int, _: Any) -> None:
        nonlocal is_ending
        if not is_ending:  # a second signal would cut the tidying short
            is_ending = True
            raise SystemExit(128 + number)

    try:
        for number in taken:
            signal.signal(number, end)
        yield
    finally:
        for number in taken:
            if signal.getsignal(number) is end:
                signal.signal(number, signal.SIG_DFL)


def ignore_from_now_on() -> None:
    """For a program whose work is done, and which must not then report that it failed."""
    for number in signal.SIGINT, *_ENDING:
        signal.signal(number, signal.SIG_IGN)
