"""What a file is, by its own bytes. Names such as `df.parquet.gzip` are no sure guide."""

import os
from contextlib import suppress

_PARQUET = b"PAR1"
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}


def is_parquet(path: str) -> bool:
    """Both ends are marked. A CSV file's first column might be named PAR1."""
    with suppress(OSError), open(path, "rb") as file:  # whoever reads it next reports an error
        if file.read(len(_PARQUET)) == _PARQUET:
            file.seek(-len(_PARQUET), os.SEEK_END)
            return file.read() == _PARQUET
    return False


def compression_of(path: str) -> str:
    """By Arrow's names. For any other file, Arrow goes by the suffix."""
    with open(path, "rb") as file:
        head = file.read(max(map(len, _COMPRESSIONS)))
    return next((name for mark, name in _COMPRESSIONS.items() if head.startswith(mark)), "detect")


def is_compressed(path: str) -> bool:
    with suppress(OSError):
        return compression_of(path) != "detect"
    return False
