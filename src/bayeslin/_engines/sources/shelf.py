"""Pieces of rows that are gone through many times. What memory cannot hold waits on disk."""

import math
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, TypeAlias

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array

Piece: TypeAlias = dict[str, Array]


@dataclass(frozen=True)
class _Place:
    offset: int
    arrays: dict[str, tuple[Any, tuple[int, ...]]]  # each one's type and shape, in order


class Shelf:
    """The file has no name, so nobody else can open it, and it goes when the process does."""

    def __init__(self, most_bytes: int) -> None:
        self._room = most_bytes
        self._pieces: list[Piece | _Place] = []
        self._end = 0
        self._file: IO[bytes] | None = None

    def append(self, piece: Piece) -> None:
        size = sum(array.nbytes for array in piece.values())
        if size <= self._room:
            self._room -= size
            self._pieces.append(piece)
            return
        arrays = {name: (array.dtype, array.shape) for name, array in piece.items()}
        self._pieces.append(_Place(self._end, arrays))
        self._end += size
        self[len(self._pieces) - 1] = piece

    def __setitem__(self, position: int, piece: Piece) -> None:
        """Its arrays must have the shapes of those that they replace."""
        place = self._pieces[position]
        if not isinstance(place, _Place):
            self._pieces[position] = piece
            return
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.seek(place.offset)
            for name in place.arrays:
                self._file.write(np.ascontiguousarray(piece[name]).tobytes())
            self._file.flush()
        except OSError as error:
            raise BayeslinError(
                f"This model goes through its rows many times, and they could not be kept in "
                f"{tempfile.gettempdir()}: {error.strerror}. Free some space, or set TMPDIR."
            ) from None

    def __iter__(self) -> Iterator[Piece]:
        for piece in self._pieces:
            yield self._read(piece) if isinstance(piece, _Place) else piece

    def _read(self, place: _Place) -> Piece:
        assert self._file is not None
        self._file.seek(place.offset)
        return {
            name: np.fromfile(self._file, dtype, math.prod(shape)).reshape(shape)
            for name, (dtype, shape) in place.arrays.items()
        }
