"""Queries and iterators, whose rows are fetched once and kept, since a fit may need many passes."""

import io
import weakref
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from bayeslin._base.errors import BayeslinError
from bayeslin._data.readers.frames import is_frame

# An iterator can be read only once, so its items are kept as long as it lives.
_DRAINED: weakref.WeakKeyDictionary[Any, list[Any]] = weakref.WeakKeyDictionary()
# A method that a class has → the one that fetches its rows.
_FETCHERS = {
    "sink_parquet": "collect",  # Polars' LazyFrame
    "scan_batches": "to_table",  # Arrow's Scanner
    "get_fragments": "to_table",  # Arrow's Dataset
    "read_row_group": "read",  # Arrow's ParquetFile
    "fragments": "read",  # Arrow's ParquetDataset
}


def realised(data: Any) -> Any:
    """A query's table, or an iterator's items as a list. Anything else, as it is."""
    for mark, fetch in _FETCHERS.items():
        if hasattr(type(data), mark):
            return getattr(data, fetch)()
    is_file = isinstance(data, io.IOBase) or hasattr(data, "readline")
    if not isinstance(data, Iterator) or is_file or is_frame(data):
        return data
    with suppress(TypeError, KeyError):  # a TypeError if it cannot be referred to weakly
        return _DRAINED[data]
    items = list(data)
    if not items:
        raise BayeslinError(f"This {type(data).__name__} has no rows left. Make it again.")
    with suppress(TypeError):
        _DRAINED[data] = items
    return items


def are_frames(data: Any) -> bool:
    """Several tables, one after the other. A list of dicts is one table, with a dict for a row."""
    if not isinstance(data, list | tuple) or not data:
        return False
    return all(is_frame(item) and not isinstance(item, Mapping) for item in data)
