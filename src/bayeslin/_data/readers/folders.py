"""A folder of Parquet files, as Spark, Dask and pandas write one."""

import glob
import os
import re
from urllib.parse import unquote

from bayeslin._base.errors import BayeslinError

PARQUET = (".parquet", ".pq", ".parq")
_PARQUET_NAME = re.compile(r"\.(parquet|pq|parq)(\.(gzip|gz|snappy|zstd?|lz4|br|brotli))?$")
# Such a table keeps files whose rows were since changed or deleted.
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def files_in(folder: str) -> list[str]:
    """Its Parquet files, with part 2 before part 10. Names that begin with _ or . are not data."""
    for pattern, kind in _LOGS.items():
        if glob.glob(pattern, root_dir=folder):
            raise BayeslinError(
                f"{folder} is a table in {kind} format, whose files may hold deleted rows. "
                "Export it as plain Parquet, or pass a frame that its own library has read."
            )
    found = [
        path
        for path in glob.glob("**", root_dir=folder, recursive=True)
        if _PARQUET_NAME.search(path.lower())
        and not any(part[0] == "_" and "=" not in part for part in path.split(os.sep))
        and os.path.isfile(os.path.join(folder, path))
    ]
    if not found:
        raise BayeslinError(
            f"{folder} is a folder with no Parquet files. Name its files, as in "
            f"'{os.path.join(folder, '*.csv')}'."
        )
    found.sort(key=lambda path: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), path), path))
    return [os.path.join(folder, path) for path in found]


def folder_columns(path: str) -> dict[str, str | None]:
    """The values in the names of a file's folders, such as `year=2024/`."""
    pairs = (part.split("=", 1) for part in os.path.dirname(path).split(os.sep) if "=" in part)
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
    }
