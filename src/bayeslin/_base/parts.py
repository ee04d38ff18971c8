"""A lazy sequence that can be run through again and again, never held whole."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from bayeslin._base.threads import ordered_map

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Parts(Generic[T]):
    """Items from `start()`, each taken through `steps` on a worker thread."""

    start: Callable[[], Iterable[Any]]
    steps: tuple[Callable[[Any], Any], ...] = ()
    is_light: bool = False  # too little work to be worth starting threads
    is_local: ClassVar[bool] = True

    @staticmethod
    def of(items: Iterable[U], *, is_light: bool = False) -> Parts[U]:
        return Parts(partial(iter, list(items)), (), is_light)

    def map(self, step: Callable[[T], U]) -> Parts[U]:
        return Parts(self.start, (*self.steps, step), self.is_light)

    def flat_map(self, split: Callable[[T], Iterable[U]]) -> Parts[U]:
        return Parts(partial(_flattened, self, split))

    def _run(self, item: Any) -> Any:
        for step in self.steps:
            item = step(item)
        return item

    def __iter__(self) -> Iterator[T]:
        if self.steps and not self.is_light:
            return ordered_map(self._run, self.start())
        return map(self._run, self.start())

    def only(self) -> T:
        """The single item, such as that of `head`."""
        return next(iter(self))

    def head(self) -> Parts[T]:
        """The first item alone, with no reading ahead."""
        return Parts(partial(_first, self.start), self.steps)

    def reduce(self, merge: Callable[[T, T], T]) -> T:
        """Merge all items, of which there is at least one."""
        return merge_as_tree(merge, self)

    def numbered(self, size: Callable[[T], int]) -> Parts[tuple[int, T]]:
        """Pair each item with the total size of those before it."""
        return Parts(partial(self._numbered, size), (), self.is_light)

    def _numbered(self, size: Callable[[T], int]) -> Iterator[tuple[int, T]]:
        position = 0
        for item in self:
            yield position, item
            position += size(item)


def _first(start: Callable[[], Iterable[T]]) -> list[T]:
    return [next(iter(start()))]


def _flattened(items: Iterable[T], split: Callable[[T], Iterable[U]]) -> Iterator[U]:
    for item in items:
        yield from split(item)


def add_each(a: tuple[Any, ...], b: tuple[Any, ...]) -> Any:
    """A merge for tuples, field by field."""
    return tuple(x + y for x, y in zip(a, b, strict=True))


def add_by_name(a: dict[T, Any], b: dict[T, Any]) -> dict[T, Any]:
    """A merge for dicts, which need not have the same keys."""
    return a | b | {name: a[name] + b[name] for name in a if name in b}


def merge_as_tree(merge: Callable[[T, T], T], items: Iterable[T]) -> T:
    """Merge neighbours of equal depth, so that rounding grows with the logarithm of the count."""
    stack: list[tuple[int, T]] = []
    for item in items:
        depth = 0
        merged = item
        while stack and stack[-1][0] == depth:
            depth = depth + 1
            merged = merge(stack.pop()[1], merged)
        stack.append((depth, merged))
    merged = stack.pop()[1]
    while stack:
        merged = merge(stack.pop()[1], merged)
    return merged
