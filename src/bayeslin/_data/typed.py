"""Arrow's dates, times, durations and pandas' periods, as days. Their type leaves no doubt."""

from typing import Any

import numpy as np
import pyarrow as pa

from bayeslin._base.values import Array

_PER_DAY = {"s": 86400.0, "ms": 86400e3, "us": 86400e6, "ns": 86400e9}


def is_period(values: Any) -> bool:
    return getattr(values.type, "extension_name", "") == "pandas.period"


def is_date(values: Any) -> bool:
    return pa.types.is_date(values.type) or pa.types.is_timestamp(values.type) or is_period(values)


def is_span(values: Any) -> bool:
    """A duration, or a time of day."""
    return bool(pa.types.is_duration(values.type) or pa.types.is_time(values.type))


def is_opaque(values: Any) -> bool:
    """Bytes, or the UUIDs that are stored as bytes. These can only be labels."""
    stored = getattr(values.type, "storage_type", values.type)
    is_binary = stored in (pa.binary(), pa.large_binary(), pa.binary_view())
    return bool(is_binary or pa.types.is_fixed_size_binary(stored))


def let_arrow_use_pandas() -> None:
    """Arrow knows pandas' types, and keeps nanoseconds, only once it has converted for pandas.

    The command line keeps the two apart until then, since pandas is slow to import.
    """
    import pandas as pd

    pa.array([0]).to_pandas()
    pa.array(pd.PeriodIndex([], freq="D"))


def python_values(values: Any) -> Any:
    """A narrow float stays narrow, so that 0.1 is written as 0.1."""
    if pa.types.is_floating(values.type):
        return values.to_numpy(zero_copy_only=False)
    if getattr(values.type, "unit", "") == "ns":
        let_arrow_use_pandas()
    return values.to_pylist()


def periods(values: Any) -> Any:
    return values.type.to_pandas_dtype().__from_arrow__(values)


def days(values: Any) -> Array:
    """Since 1970-01-01 for a date, and since midnight for a time. A period is its start."""
    if is_period(values):
        values = pa.array(periods(values).to_timestamp(), from_pandas=True)
    elif pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("ms"))
    elif pa.types.is_time32(values.type):
        values = values.cast(pa.time64("us"))
    ticks = values.cast(pa.int64()).cast(pa.float64(), safe=False)
    return np.asarray(ticks.to_numpy(zero_copy_only=False) / _PER_DAY[values.type.unit])
