"""The parts of a formula that name groups: lme4's `(1 + x | g)`, and fixest's `| g`."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bayeslin._base.errors import BayeslinError

_EXAMPLE = "Write y ~ x + (1 + x | g) to pool the levels of g, or y ~ x | g to absorb them."


@dataclass(frozen=True)
class Bar:
    """In aliases."""

    terms: str | None  # what varies between the groups; None if they are absorbed
    is_correlated: bool
    grouping: tuple[str, ...]  # a level is a combination of these


def split_bars(words: list[str]) -> tuple[list[str], list[Bar]]:
    """The words on the right of ~ that are left for the population, and the group terms."""
    depths = list(itertools.accumulate((word == "(") - (word == ")") for word in words))
    absorbed: list[Bar] = []
    if outer := [i for i, word in enumerate(words) if word == "|" and not depths[i]]:
        absorbed = [Bar(None, False, grouping) for grouping in _groupings(words[outer[0] + 1 :])]
        words = words[: outer[0]]
    rest: list[str] = []
    pooled = []
    start = 0
    for end in (i + 1 for i in range(len(words)) if not depths[i] or i == len(words) - 1):
        piece = words[start:end]
        start = end
        if not (marks := [i for i, word in enumerate(piece) if "|" in word]):
            rest += piece
            continue
        is_alone = rest[-1:] in ([], ["+"]) and words[end : end + 1] in ([], ["+"], ["-"])
        at = marks[0]
        is_whole = len(marks) == 1 and piece[-1] == ")"
        if not (is_alone and is_whole and piece[at] in ("|", "||") and at > 1):
            raise BayeslinError(f"A group term stands alone in brackets, with one bar. {_EXAMPLE}")
        terms = " ".join(piece[1:at])
        rest = rest[:-1]
        pooled += [Bar(terms, piece[at] == "|", g) for g in _groupings(piece[at + 1 : -1])]
    return rest or ["1"], pooled + absorbed


def _groupings(words: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """a/b is a, and a:b. fixest writes a:b as a^b."""
    text = "".join(words)
    if not re.fullmatch(r"f\d+([+/:^]f\d+)*", text):
        raise BayeslinError(f"After a bar come columns, joined by +, / or :. {_EXAMPLE}")
    for part in text.split("+"):
        for nest in itertools.accumulate(re.split("[:^]", each) for each in part.split("/")):
            yield tuple(dict.fromkeys(nest))
