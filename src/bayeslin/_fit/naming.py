"""Coefficients' names as they are shown: without a category's `levels=[...]`."""

import re
from collections import Counter
from collections.abc import Iterable

from bayeslin._design.designs import Design, FormulaDesign

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`"""
# A factor's text is written out in a standard way, and only its levels are a list.
_LEVELS = re.compile(rf"""({_QUOTED})|, (?:levels=[\[(]|\[)(?:{_QUOTED}|[^'"`\])])*[\])]""")


def _short_factors(design: Design | None) -> dict[str, str]:
    """Text → shorter text, unless two factors would then look the same."""
    if not isinstance(design, FormulaDesign):
        return {}
    short = {f.text: _LEVELS.sub(r"\1", f.text) for f in design.categories if f.declared}
    uses = Counter(short.get(text, text) for text in design.factors)
    return {text: shown for text, shown in short.items() if uses[shown] == 1}


def shortened(design: Design, names: Iterable[str]) -> list[str]:
    """Names of the design's coefficients, terms or factors, or sentences that hold them."""
    shown = list(names)
    for text, short in (_short_factors(design.spread) | _short_factors(design)).items():
        shown = [name.replace(text, short) for name in shown]
    return shown


def shown_names(design: Design) -> list[str]:
    return shortened(design, design.names)


def under_both_names(design: Design, known: dict[str, list[int]]) -> dict[str, list[int]]:
    if design.formula is None:
        return known
    return dict(zip(shortened(design, known), known.values(), strict=True)) | known
