"""Find the header among the titles above a table, and fit it to the rows."""

from collections import Counter
from collections.abc import Collection, Sequence

from bayeslin._data.table import folded

SEARCHED_ROWS = 100


def is_blank(cells: Sequence[str]) -> bool:
    return not any(cell.strip() for cell in cells)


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


def unnamed_columns(
    width: int, rows: Sequence[Sequence[str]], separator: str, is_quoted: bool
) -> tuple[int, int]:
    """How many columns the rows have before a header of this width, and how many after it.

    R's `write.table` begins each row with its name, and some programs end each with a separator.
    `is_quoted` says whether the first row begins with a quote.
    """
    rows = [row for row in rows if not is_blank(row)]
    if not rows or len(rows[0]) <= width or any(len(row) != len(rows[0]) for row in rows):
        return 0, 0
    if all(is_blank(row[width:]) for row in rows):
        return 0, len(rows[0]) - width
    names = [row[0] for row in rows]
    if len(rows[0]) > width + 1 or len(set(names)) < len(names):
        return 0, 0
    # A decimal comma in every row adds a cell too, so between commas it takes more to be sure.
    is_count = width > 1 and len(names) > 2 and names == [str(i + 1) for i in range(len(names))]
    return int(separator != "," or is_quoted or is_count), 0
