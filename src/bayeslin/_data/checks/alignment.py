"""Rows are matched by position. Inputs that carry labels may show that to be wrong."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayeslin._base.errors import warn


def _row_labels(data: Any) -> Any:
    """The pandas index of a frame, a series or an xarray in memory; or None."""
    if isinstance(data, np.ndarray | float | int) or hasattr(type(data), "to_delayed"):
        return None
    if hasattr(data, "iloc"):
        return data.index
    return data.indexes.get(data.dims[0]) if hasattr(data, "indexes") and data.dims else None


def check_alignment(inputs: Mapping[str, Any]) -> None:
    """Warn of the same labels in another order. Other labels tell nothing: they may be reset."""
    seen: list[tuple[str, Any]] = []
    for name, data in inputs.items():
        if (labels := _row_labels(data)) is None or any(labels.equals(o) for _, o in seen):
            continue
        for other, known in seen:
            if (
                (len(labels), labels.nlevels) == (len(known), known.nlevels)
                and labels.isin(known).all()
                and known.isin(labels).all()
            ):
                warn(
                    f"The row labels of {name} and of {other} are the same, but in another order. "
                    "Rows are matched by position. To match them by label, reindex one like the "
                    "other; if the positions are right, pass .to_numpy()."
                )
                return
        seen.append((name, labels))
