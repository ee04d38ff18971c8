"""What surrounds the rows of a sheet: titles and a header above, and a total below."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from bayeslin._base.errors import warn
from bayeslin._data.table import folded

SEARCHED_ROWS = 100


def is_blank(cells: Sequence[str]) -> bool:
    return not any(cell.strip() for cell in cells)


def check_last_row(cells: Sequence[str], label: str) -> None:
    first = next((cell.strip() for cell in cells if cell.strip()), "")
    if re.fullmatch(r"(grand )?(totals?|sum|average):?", first, re.IGNORECASE):
        warn(
            f"The last row of {label} begins with {first!r}. It is read as data: remove it if it "
            "is not."
        )


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> tuple[int, list[int]]:
    """The position of the likeliest header, and a score to compare readings of one file by.

    The names that the formula expects count most. Failing those, the header is the first row
    that is as wide as the rows below, and mostly filled.
    """
    wanted = {folded(name) for name in expected}
    filled = [i for i, row in enumerate(rows) if not is_blank(row)]
    if not filled:
        return -1, []
    usual = Counter(len(rows[i]) for i in reversed(filled)).most_common(1)[0][0]

    def score(i: int) -> list[int]:
        cells = [folded(cell) for cell in rows[i]]
        is_table = len(cells) == usual > 1
        return [len(wanted.intersection(cells)), is_table, sum(map(bool, cells)) > 1, -i, usual]

    best = max(filled, key=score)
    return best, score(best)
