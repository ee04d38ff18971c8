"""Write a file whole or not at all, and in turn with its other writers."""

import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import BinaryIO, TypeAlias

from bayeslin._base.errors import BayeslinError
from bayeslin._base.progress import progress
from bayeslin._base.signals import ending_cleanly

PathLike: TypeAlias = str | os.PathLike[str]

_RETRY_SECONDS = 0.02


class Transaction:
    """Files written inside it take their places at `commit`, and otherwise never."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.waiting: list[Callable[[], None]] = []
        self._turns: set[str] = set()

    def take_turn(self, path: PathLike) -> None:
        """Wait for the file's other writers, and keep them waiting until the transaction ends."""
        if (name := os.path.realpath(path)) not in self._turns and (file := _locked(name)):
            self.stack.enter_context(file)
            self._turns.add(name)

    def commit(self) -> None:
        while self.waiting:
            self.waiting.pop(0)()


_CURRENT: ContextVar[Transaction | None] = ContextVar("transaction", default=None)


@contextmanager
def transaction() -> Iterator[Transaction]:
    """Join the one in progress; or begin one, which commits unless an exception ends it."""
    if current := _CURRENT.get():
        yield current
        return
    with ExitStack() as stack:
        begun = Transaction(stack)
        stack.callback(_CURRENT.reset, _CURRENT.set(begun))
        yield begun
        begun.commit()


def _locked(name: str) -> BinaryIO | None:
    """The lock is on the file itself, so a killed writer leaves nothing. None: there is none."""
    if sys.platform == "win32":
        return None
    import fcntl

    with progress(f"Waiting for another writer of {name}", None) as advance:
        while os.path.isfile(name):
            with ExitStack() as stack:
                try:
                    file = stack.enter_context(open(name, "rb"))
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    if os.path.samestat(os.fstat(file.fileno()), os.stat(name)):
                        stack.pop_all()  # no writer has replaced it since it was opened
                        return file
                except BlockingIOError:
                    time.sleep(_RETRY_SECONDS)
                    advance(0)
                except OSError:  # a file system without locks
                    break
    return None


@contextmanager
def _blaming(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BayeslinError(
            f"Cannot write {os.fspath(path)}: {error.strerror or error}. Nothing was changed."
        ) from error


@contextmanager
def replacing(path: PathLike, check: Callable[[], None] | None = None) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once it is complete and on disk.

    `check` has the last word, when no other writer can come between it and the change.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        with _blaming(path), open(path, "wb") as stream:  # a pipe has no content to protect
            yield stream
        return
    with transaction() as current, _blaming(path):
        target = Path(path).resolve()
        draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
        file, name_it = _begin(draft, current.stack)
        if target.exists() and sys.platform != "win32":
            os.fchmod(file.fileno(), target.stat().st_mode & 0o7777)
        yield file
        file.flush()
        os.fsync(file.fileno())
        current.take_turn(target)

        def put_in_place() -> None:
            with _blaming(path):
                if check:
                    check()
                name_it()
                os.replace(draft, target)

        current.waiting.append(put_in_place)


def _begin(draft: Path, stack: ExitStack) -> tuple[BinaryIO, Callable[[], None]]:
    """A file to write, and what makes it `draft`. With no name yet, it vanishes at any death."""
    file: BinaryIO
    stack.callback(_quietly, draft.unlink)
    try:
        descriptor = os.open(draft.parent, os.O_TMPFILE | os.O_RDWR, 0o666)
    except (AttributeError, OSError):  # only Linux has such files, and not on every disk
        stack.enter_context(ending_cleanly())
        stack.callback(_quietly, draft.unlink)  # before the signals are let through again
        file = draft.open("x+b")
        name_it = file.close  # Windows cannot move an open file
    else:
        file = os.fdopen(descriptor, "w+b")
        name_it = partial(_link, file, draft)
    stack.callback(_quietly, file.close)
    return file, name_it


def _link(file: BinaryIO, name: Path) -> None:
    try:  # a descriptor, though unused, makes Python follow the link
        os.link(f"/proc/self/fd/{file.fileno()}", name, src_dir_fd=file.fileno())
    except OSError:
        with open(name, "xb") as copy:
            os.fchmod(copy.fileno(), os.fstat(file.fileno()).st_mode & 0o7777)
            file.seek(0)
            shutil.copyfileobj(file, copy)
            copy.flush()
            os.fsync(copy.fileno())


def _quietly(tidy: Callable[[], None]) -> None:
    """A failure to tidy must neither hide the real error nor turn a success into one."""
    with suppress(OSError):
        tidy()
