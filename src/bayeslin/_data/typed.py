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
