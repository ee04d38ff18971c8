"""A Y of several columns, by name."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayeslin._data.arrays import as_matrix, is_sparse
from bayeslin._data.readers.frames import as_frame, is_frame, is_pandas_frame, streamed
from bayeslin._design.formula.responses import check_distinct


def named_columns(Y: Any) -> dict[str, Any]:
    """Empty unless there are several. They are not copied."""
    Y = as_frame(Y) if isinstance(Y, np.ndarray | list | tuple) else Y
    if is_pandas_frame(Y):
        pairs = [(name, Y.iloc[:, j]) for j, name in enumerate(Y.columns)]
    elif is_frame(Y) and not is_sparse(Y):
        Y = streamed(Y)
        names = Y if isinstance(Y, Mapping) else getattr(Y, "column_names", None) or Y.columns
        pairs = [(name, Y[name]) for name in names]
    elif is_matrix(Y):
        Y = as_matrix(Y, name="y")
        pairs = [(f"y{j}", Y[:, j]) for j in range(Y.shape[1])]
    else:
        return {}
    check_distinct([str(name) for name, _ in pairs])
    return {str(name): column for name, column in pairs} if len(pairs) > 1 else {}


def is_matrix(Y: Any) -> bool:
    if isinstance(Y, list | tuple):
        return bool(Y) and np.ndim(Y[0]) == 1
    if not hasattr(Y, "shape") and hasattr(Y, "__array__"):
        Y = np.asarray(Y)
    return getattr(Y, "ndim", 0) == 2 and not is_sparse(Y)
