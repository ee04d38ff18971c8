"""The file format: one .npz of plain arrays, with JSON under the name `metadata`."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from bayeslin._base.atomic import PathLike, replacing
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array

VERSION = 2  # the newest. A file's metadata name the oldest that can hold it


def write(
    path: PathLike, kind: str, metadata: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    text = json.dumps({"format": "bayeslin", "version": 1, "kind": kind, **metadata})
    present = {name: array for name, array in arrays.items() if array is not None}
    with replacing(path) as file:
        np.savez(
            file, metadata=np.frombuffer(text.encode(), np.uint8), allow_pickle=False, **present
        )


@contextmanager
def reading(path: PathLike) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    """Yield the metadata and the arrays. Any failure to make sense of them blames the file."""
    name = os.fspath(path)
    if not os.path.exists(name):
        raise BayeslinError(f"There is no file {name}.")
    try:
        with open(name, "rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        metadata = json.loads(arrays.pop("metadata").tobytes())
        if metadata["version"] > VERSION:
            raise BayeslinError(
                f"it has format version {metadata['version']}, from a newer bayeslin, and this "
                f"one reads up to version {VERSION}. Upgrade bayeslin."
            )
        yield metadata, arrays
    except BayeslinError as error:
        raise BayeslinError(f"Cannot load {name}: {error}") from None
    except OSError as error:
        raise BayeslinError(f"Cannot load {name}: {error.strerror or 'it is damaged'}.") from error
    except Exception as error:
        raise BayeslinError(
            f"Cannot load {name}: it is truncated or damaged, or is not a saved bayeslin model."
        ) from error
