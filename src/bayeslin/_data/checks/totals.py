"""Rows that summarise other rows, known by their labels."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from bayeslin._base.errors import listing, warn

WORDS = r"total|\b(sum|summe|gesamt|average|mean|median|overall|all)\b"  # any such row has one
MOST_ROWS = 1000  # with one of those words: beyond that, it is part of the data
_SURE = re.compile(r"(?:Total|TOTAL)(?i:s?):?|(?i:(grand |sub[- ]?)totals?:?)")
_LIKELY = re.compile(
    r"(?i)(totals?\b.*|.*\b(sub)?total|sum|summe|gesamt|average|mean|median|overall|all):?"
)


def is_total(cell: str) -> bool:
    return bool(_SURE.fullmatch(cell))


def check_totals(rows: Iterable[Sequence[str]], label: str, last: Sequence[str] = ()) -> bool:
    """Whether there are any. A word that may be a level, such as "Average", must be unique."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    firsts = Counter(cells[0] for cells in filled if cells)
    found = [cell for cells in filled for cell in cells if is_total(cell)]
    found += [cell for cell, n in firsts.items() if n == 1 and _LIKELY.fullmatch(cell)]
    if found:
        is_last = len(set(found)) == 1 and found[0] in map(str.strip, last)
        warn(
            f"{'The last' if is_last else 'A'} row of {label} is labelled "
            f"{listing(dict.fromkeys(found), 3)}, and may summarise other rows. Such rows are "
            "read as data: remove them if they are not."
        )
    return bool(found)
