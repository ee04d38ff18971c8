"""The rules of `group_labels.py` for a few levels in a list. Arrow is loaded only if needed."""

import re
from collections.abc import Collection, Iterable, Sequence


def level_codes(known: Sequence[str], levels: Sequence[str]) -> list[int]:
    """Each level's position among the known ones, or -1. Another source may spell 007 as 7."""
    exact = {level: i for i, level in enumerate(known)}
    codes = [exact.get(level, -1) for level in levels]
    if -1 not in codes:
        return codes
    from bayeslin._data.group_labels import level_positions

    return list(level_positions(levels, known).tolist())


def spellings_among(first: Collection[str], second: Collection[str]) -> dict[str, str]:
    """How each level of the second set is spelt in the union of the two."""
    if not first or set(second).issubset(first):
        return {level: level for level in second}
    from bayeslin._data.group_labels import union

    levels, (_, places) = union([list(first), list(second)])
    return dict(zip(second, levels.take(places).to_pylist(), strict=True))


def sorted_levels(levels: Iterable[str]) -> list[str]:
    """As numbers or as dates if they all are, and otherwise as text."""
    in_order = sorted(levels)
    try:
        return sorted(in_order, key=float)
    except ValueError:
        if not all(re.search(r"\d", level) for level in in_order):
            return in_order
        from bayeslin._data.group_labels import label_order

        return [in_order[i] for i in label_order(in_order)]
