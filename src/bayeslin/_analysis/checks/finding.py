"""One thing that is wrong with a model, and what would put it right."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from bayeslin._analysis.checks.changes import Change, Outline

LEAST_RATIO = 1.2  # an interval that should be less than this many times as wide is good enough


class Fault(IntEnum):
    """In the order in which to mend them, since each can pass for a later one."""

    PILE = auto()
    GROUPS = auto()
    SLOPES = auto()
    CORRELATION = auto()
    MEAN = auto()  # a bend, a season or a pattern in space
    SPREAD = auto()
    SHAPE = auto()
    INFLUENCE = auto()


@dataclass(frozen=True)
class Finding:
    fault: Fault
    text: str
    reason: str = ""  # the same in a clause, to follow "as". Only `mend`'s steps need it
    remedies: Sequence[Change] = ()  # the best comes first
    otherwise: str = ""  # what to say if the model can take none of them
    after: str = ""
    is_minor: bool = False  # beyond chance, but no interval is far out. Only `mend` acts on it


def sentences(findings: Sequence[Finding], fitted: Outline) -> list[str]:
    """Each remedy goes with the first remedy of every finding above it, and includes its noise."""
    outline = fitted
    texts = []
    for finding in findings:
        if finding.is_minor:
            continue
        remedies = [change for change in finding.remedies if outline.allows(change)]
        options = "; or ".join(outline.words(change, fitted) for change in remedies)
        advice = f"{options[0].upper()}{options[1:]}." if options else finding.otherwise
        texts.append(" ".join(filter(None, [finding.text, advice, finding.after])))
        if remedies:
            outline = outline.after(remedies[0])
    return texts


def harm(name: str, ratio: float) -> str:
    return f"The interval for {name} should be about {ratio:.{int(ratio < 10)}f} times as wide."
