"""Search a chunk of delimited text for rows that summarise others, without parsing it."""

import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._data.checks.totals import MOST_ROWS, WORDS, check_totals

_END_BYTES = 32 << 10


def search_text(text: memoryview, separator: str, label: str) -> bool:
    """Whether later chunks are still worth searching.

    A word with a rare first letter can be sought far quicker than rows are parsed, and several
    words cannot. So "Total" is sought everywhere, and the others at the chunk's ends.
    """
    offsets = pa.array([0, len(text)], pa.int32()).buffers()[1]
    whole = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(text)])
    is_long = len(text) > 2 * _END_BYTES
    ends = b"".join([text[:_END_BYTES], text[-_END_BYTES:]] if is_long else [text])
    if not (
        pc.match_substring_regex(pa.array([ends]), WORDS, ignore_case=True).true_count
        or (is_long and pc.match_substring_regex(whole, "T(otal|OTAL)").true_count)
    ):
        return True
    lines = pc.split_pattern(whole, "\n" if b"\n" in ends else "\r").flatten()
    found = lines.filter(pc.match_substring_regex(lines, WORDS, ignore_case=True))
    last_line = b"".join(ends.rstrip(f"\r\n{separator}".encode()).splitlines()[-1:])
    *rows, last = (
        line.decode(errors="replace").replace('"', "").split(separator)
        for line in [*found[-MOST_ROWS:].to_pylist(), last_line]
    )
    return not check_totals(rows, label, last) and len(found) <= MOST_ROWS
