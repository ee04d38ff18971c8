"""Paths and globs, and the options that say how to read them."""

from __future__ import annotations

import glob
import os
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO

from bayeslin._base.atomic import PathLike
from bayeslin._base.errors import BayeslinError, listing, warn
from bayeslin._data.readers.folders import PARQUET, files_in, folder_columns
from bayeslin._data.readers.foreign import refuse_if_foreign
from bayeslin._data.readers.signatures import is_compressed, is_parquet
from bayeslin._data.readers.spool import spooled

if TYPE_CHECKING:  # the command line imports this module before it needs NumPy
    from bayeslin._data.table import Table


@dataclass(frozen=True)
class Files:
    r"""Data files with options for reading them. Pass it wherever a path is accepted.

    Args:
        paths: A path, a glob, `"-"` for standard input, an open binary file, or a list of these.
        encoding: The encoding of text files.
        sheet: The name of a workbook's sheet. Default: the one that has the formula's columns.
        decimal: `"."` or `","`, for a file whose numbers could be read either way.
        date_order: `"dmy"`, `"mdy"` or `"ymd"`, for a file whose dates could be read either way.
        missing: The word or words that stand for a missing value, in place of `NA`, `null` and the
            like. An empty cell is always missing.
        scheduler: The address of a Dask scheduler whose workers can open the same paths.

    >>> import io
    >>> file = io.BytesIO(b"x;y\n1;3,1\n2;4,9\n3;?\n4;8,8\n5;11,3\n6;12,9\n")
    >>> fit = bl.fit("y ~ x", bl.Files(file, decimal=",", missing="?"))
    >>> fit.coef.round(2), fit.n_dropped
    (array([1., 2.]), 1)
    """

    paths: PathLike | BinaryIO | Sequence[PathLike | BinaryIO]
    _: KW_ONLY
    encoding: str = "UTF-8"
    sheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: str | Sequence[str] | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise BayeslinError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise BayeslinError(
                f"The date order is 'dmy', 'mdy' or 'ymd', not {self.date_order!r}."
            )
        try:
            "".encode(self.encoding)
        except LookupError:
            raise BayeslinError(f"There is no text encoding {self.encoding!r}.") from None

    @property
    def _paths(self) -> list[str]:
        return [path for path, _, _ in self._found]

    @cached_property
    def _missing(self) -> tuple[str, ...] | None:
        if self.missing is None:
            return None
        is_several = isinstance(self.missing, Iterable) and not isinstance(self.missing, str)
        return "", *(str(word).strip() for word in (self.missing if is_several else [self.missing]))

    @cached_property
    def _found(self) -> list[tuple[str, str, str]]:
        """Each file's path, its name for messages, and its path within a folder that was named."""
        given: Any = [self.paths] if is_file(self.paths) else self.paths
        found = []
        for file in given:
            if not isinstance(file, str | os.PathLike):
                if self.scheduler is not None:
                    raise BayeslinError("An open file is out of a cluster's reach. Name a file.")
                name = getattr(file, "name", None)
                label = name if name and isinstance(name, str) else "the open file"
                found.append((spooled(file), label, ""))
                continue
            if (pattern := os.path.expanduser(file)) == "-":
                if self.scheduler is not None or sys.stdin is None:
                    raise BayeslinError(
                        "Standard input is closed, or out of a cluster's reach. Name a file."
                    )
                found.append((spooled(sys.stdin.buffer), "standard input", ""))
                continue
            matches = (
                [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
            )
            if not matches and "://" in pattern:
                raise BayeslinError(
                    f"{pattern} is an address, and only local files are read. Download it, or "
                    "pass the frame that pandas reads from it."
                )
            if not matches:
                raise BayeslinError(f"There is no file {pattern}.")
            for path in matches:
                if os.path.isdir(path):
                    inside = files_in(path)
                    found += [(os.path.abspath(f), f, os.path.relpath(f, path)) for f in inside]
                elif os.path.isfile(path):
                    found.append((os.path.abspath(path), path, ""))
                else:
                    with open(path, "rb") as pipe:
                        found.append((spooled(pipe), path, ""))
        if not found:
            raise BayeslinError("The list of files is empty.")
        return _once_each(found)


def is_file(data: object) -> bool:
    """A path, or an open file. A frame may have a column named `read`, but cannot call it."""
    return isinstance(data, str | os.PathLike) or callable(getattr(data, "read", None))


def _once_each(found: list[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
    """A file may be reached by two patterns, two spellings or a link."""
    files: dict[object, tuple[str, str, str]] = {}
    repeated = []
    for file in found:
        status = os.stat(file[0])
        identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(file[0])
        if identity in files:
            repeated.append(file[1])
        else:
            files[identity] = file
    if repeated:
        warn(
            f"A file that is named twice is read only once: {listing(dict.fromkeys(repeated))}. "
            "To give rows more weight, use counts."
        )
    return list(files.values())


def open_tables(files: Files, expected: Collection[str]) -> list[Table]:
    """`expected` are names that a header should have, which is how the header is found."""
    tables: list[Table] = []
    for path, label, within in files._found:
        suffix = os.path.splitext(path)[1].lower()
        if suffix in PARQUET or is_parquet(path):
            from bayeslin._data.readers.parquet import Parquet

            # Folders above the one that was named give only the columns that are asked for.
            outer = {name: v for name, v in folder_columns(path).items() if name in expected}
            tables.append(Parquet(path, label, outer | folder_columns(within)))
        elif suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            from bayeslin._data.readers.workbook import Workbook

            tables.append(Workbook(path, label, expected, files.sheet, files.decimal))
        else:
            from bayeslin._data.readers.delimited import Delimited

            if is_compressed(path):  # as R's own files are
                refuse_if_foreign(label)
            try:
                tables.append(Delimited(path, label, expected, files.encoding, files.decimal))
            except BayeslinError:
                refuse_if_foreign(label)
                raise
            if not any(map(tables[-1].find, expected)):
                refuse_if_foreign(label)
        tables[-1].date_order, tables[-1].missing = files.date_order, files._missing
    return tables
