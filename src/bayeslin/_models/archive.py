"""The file format: one .npz of plain arrays, with JSON under the name `metadata`."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from bayeslin._base.atomic import replacing
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._data.files import PathLike
from bayeslin._design.designs import Design
from bayeslin._inference.system import Coordinates

VERSION = 1


def write(
    path: PathLike, kind: str, metadata: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    text = json.dumps({"format": "bayeslin", "version": VERSION, "kind": kind, **metadata})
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


def coordinates_to_arrays(coordinates: Coordinates) -> dict[str, Any]:
    return {name: value for name, value in vars(coordinates).items() if name != "intercept"}


def coordinates_from_arrays(arrays: dict[str, Array], design: Design) -> Coordinates:
    centre = shaped(arrays["centre"], len(design.slopes) + 1)
    if "dropped" not in arrays:
        return Coordinates(design.intercept, centre)
    k = len(design.names)
    dropped = np.arange(k)[arrays["dropped"]]
    blind, slack = shaped(arrays["blind"], k, len(dropped)), shaped(arrays["slack"], len(dropped))
    return Coordinates(design.intercept, centre, dropped, blind, slack)


def shaped(array: Array, *shape: int) -> Array:
    """A saved array of finite floats, with the shape that it must have; -1 is any length."""
    matches = all(want in (-1, have) for want, have in zip(shape, array.shape, strict=True))
    if not matches or array.dtype.kind != "f" or not np.isfinite(array).all():
        raise ValueError("An array does not fit the model.")
    return array.astype(float, copy=False)
