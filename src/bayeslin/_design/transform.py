"""A function of one column that learns from all the rows. Its state is plain JSON."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from bayeslin._base.values import Array

TRANSFORMS: dict[str, type[Transform]] = {}


class Transform(ABC):
    """Its fields are the arguments that a formula may give it, after the column."""

    def __init_subclass__(cls, spelt: str = "") -> None:
        """`spelt` is its name in a formula, and any other names, with spaces between."""
        TRANSFORMS.update(dict.fromkeys(spelt.split(), cls))

    @property
    def spans_intercept(self) -> bool:
        """Whether its columns sum to one, so that an intercept makes the first redundant."""
        return False

    @property
    def fields(self) -> range | None:
        """The numbers in its columns' names, or None if it gives a single column."""
        return None

    @property
    def learns(self) -> bool:
        return True

    @abstractmethod
    def summarise(self, x: Array, counts: Array) -> Any:
        """A summary of some rows. Summaries add."""

    @abstractmethod
    def state(self, summary: Any) -> Any: ...

    @abstractmethod
    def apply(self, x: Array, state: Any) -> Array: ...
