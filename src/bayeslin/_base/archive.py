"""The file format: one .npz of plain arrays, with JSON under the name `metadata`."""

import json
import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, TypeVar

import numpy as np

from bayeslin._base.atomic import PathLike, replacing, transaction
from bayeslin._base.errors import BayeslinError, warn
from bayeslin._base.formats import MODEL
from bayeslin._base.values import Array

VERSION = 3  # of every file that is written. `_fit/upgrading/` brings older ones up to it

T = TypeVar("T")


@dataclass
class Origin:
    """The file that something was loaded from. Whatever adds rows to that thing shares this."""

    path: str
    contents: list[int]  # the checksums that the file had when last loaded or saved
    rows: int

    def mark(self, result: T) -> T:
        vars(result)["_origin"] = self
        return result

    def check(self, rows: int) -> None:
        """Another writer's work is not overwritten unawares."""
        if _checksums(self.path) in (self.contents, []):
            return
        changed = f"Another writer has changed {self.path} since this was loaded from it"
        if rows == self.rows:  # with nothing added, the old state may be just what is wanted
            warn(f"{changed}. That change is now undone; to keep such changes, load it again.")
            return
        raise BayeslinError(
            f"{changed}, so nothing was saved. Load it again and repeat the update, or save under "
            "another name."
        )


def _checksums(file: str | BinaryIO) -> list[int]:
    """Unlike a file's time, these tell apart two writes in the same instant."""
    try:
        with zipfile.ZipFile(file) as archive:
            return [member.CRC for member in archive.infolist()]
    except (OSError, zipfile.BadZipFile):
        return []


def write(
    path: PathLike,
    kind: str,
    metadata: Mapping[str, Any],
    arrays: Mapping[str, Any],
    origin: Origin | None = None,
) -> None:
    MODEL.check(path, strict=False)
    text = json.dumps({"format": "bayeslin", "version": VERSION, "kind": kind, **metadata})
    present = {name: array for name, array in arrays.items() if array is not None}
    loaded_from = origin if origin and origin.path == os.path.realpath(path) else None
    with transaction() as current:
        with replacing(
            path, partial(loaded_from.check, metadata["rows"]) if loaded_from else None
        ) as file:
            np.savez(file, metadata=np.frombuffer(text.encode(), np.uint8), **present)
        if loaded_from:
            contents = _checksums(file)
            current.waiting.append(lambda: setattr(loaded_from, "contents", contents))


@contextmanager
def reading(path: PathLike) -> Iterator[tuple[dict[str, Any], dict[str, Array], Origin]]:
    """Yield what the file holds. Any failure to make sense of it blames the file."""
    name = os.fspath(path)
    if not os.path.exists(name):
        raise BayeslinError(f"There is no file {name}.")
    try:
        with open(name, "rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
            contents = _checksums(file)
        metadata = json.loads(arrays.pop("metadata").tobytes())
        if metadata["version"] > VERSION:
            raise BayeslinError(
                f"it has format version {metadata['version']}, from a newer bayeslin, and this "
                f"one reads up to version {VERSION}. Upgrade bayeslin."
            )
        yield metadata, arrays, Origin(os.path.realpath(name), contents, metadata["rows"])
    except BayeslinError as error:
        raise BayeslinError(f"Cannot load {name}: {error}") from None
    except OSError as error:
        raise BayeslinError(f"Cannot load {name}: {error.strerror or 'it is damaged'}.") from error
    except Exception as error:
        raise BayeslinError(
            f"Cannot load {name}: it is truncated or damaged, or is not a saved bayeslin model."
        ) from error
