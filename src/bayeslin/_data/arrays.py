"""Matrices and vectors that callers pass directly. They are checked, and not copied."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array, check_length


@dataclass(frozen=True)
class Columns:
    """A y of several checked columns, which share one pass."""

    values: Array


def is_sparse(X: object) -> bool:
    return hasattr(X, "tocsr")


def is_dask(data: object) -> bool:
    # An xarray has a __dask_graph__ too, even when it is in memory.
    return hasattr(data, "__dask_graph__") and hasattr(data, "to_delayed")


def n_dimensions(values: Any) -> int:
    """Without converting what knows its shape. NumPy cannot hold every type of Polars'."""
    return len(values.shape) if hasattr(values, "shape") else int(np.ndim(values))


def _real(values: Any, name: str) -> Array:
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    if type(getattr(values, "dtype", None)).__name__.endswith("Int128"):  # which NumPy lacks
        values = values.cast(float)
    try:
        array = np.asarray(values)
        if array.dtype.kind in "OSU":
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise BayeslinError(
            f"{name} must hold numbers in rows of equal length ({error}). "
            "For categories, use a formula and a table."
        ) from None
    if array.dtype.kind not in "biuf":
        raise BayeslinError(f"{name} must hold real numbers, not {array.dtype}.")
    return array


def as_matrix(X: Any, width: int | None = None, name: str = "X") -> Any:
    """A 2-D array of any real dtype, or CSR. A vector is one column, or one row of `width`."""
    if is_dask(X):  # each piece is checked when it is read
        matrix = X if hasattr(X, "chunks") else X.to_dask_array()
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    elif is_sparse(X) and X.ndim != 2:  # SciPy cannot slice a vector once it is reshaped
        matrix = _real(X.toarray(), "X") if X.ndim == 1 else X
    elif is_sparse(X):
        matrix = X.tocsr()
        _real(matrix.data, "X")
    else:
        matrix = _real(X, name)
    if matrix.ndim == 1 or (matrix.ndim == 0 and width == 1):
        matrix = matrix.reshape((-1, 1) if width in (None, 1) else (1, -1))
    if matrix.ndim != 2:
        raise BayeslinError(f"X must have rows and columns, but its shape is {matrix.shape}.")
    if width is not None and matrix.shape[1] != width:
        raise BayeslinError(f"X has {matrix.shape[1]} columns, but the model has {width}.")
    return matrix


def as_vector(values: Any, name: str, n: int | None = None) -> Array:
    """One number for each of n rows. A one-column matrix or frame is accepted."""
    vector = _real(values, name)
    if vector.ndim > 2 or (vector.ndim == 2 and vector.shape[1] != 1):
        hint = (
            " For several responses, use fit(), mle(), ridge() or lasso()." if name == "y" else ""
        )
        raise BayeslinError(f"{name} must be one column, but its shape is {vector.shape}.{hint}")
    if n is not None:
        check_length(name, vector.size, n)
    return vector.reshape(-1)
