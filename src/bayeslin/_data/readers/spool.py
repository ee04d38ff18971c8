"""Pipes and open files are copied to disk, since a fit may need several passes."""

import os
import shutil
import tempfile
import weakref
from typing import BinaryIO

from bayeslin._base.errors import BayeslinError

# A workbook is known by its name, and an open file may have none.
_SUFFIXES = {b"PK\x03\x04": ".xlsx", b"\xd0\xcf\x11\xe0": ".xls"}


class _Copy(str):
    """The path of a file that is removed once nothing refers to it."""


def spooled(file: BinaryIO) -> str:
    """The rest of the file. It is left where it stood, if it can be, to be read again."""
    try:
        start = file.tell() if hasattr(file, "seekable") and file.seekable() else None
        head = file.read(64)
    except (OSError, ValueError) as error:
        raise BayeslinError(f"The file must be open for reading, with 'rb' ({error}).") from None
    if not isinstance(head, bytes):
        raise BayeslinError("The file is open as text. Open it with 'rb', or use io.BytesIO.")
    suffix = next((ending for magic, ending in _SUFFIXES.items() if head.startswith(magic)), "")
    suffix = ".ods" if suffix == ".xlsx" and b"mimetype" in head else suffix
    with tempfile.NamedTemporaryFile(prefix="bayeslin-", suffix=suffix, delete=False) as copy:
        weakref.finalize(path := _Copy(copy.name), os.unlink, copy.name)
        copy.write(head)
        shutil.copyfileobj(file, copy)
    if start is not None:
        file.seek(start)
    return path
