"""Cut a stream of delimited text into chunks of whole records, without parsing it."""

import re
from collections.abc import Iterator
from typing import Any

from bayeslin._base import limits

CHUNK_BYTES = 4 << 20


class UnclosedQuote(Exception):
    """The record that starts at byte `args[0]` never ends."""


def _whole_records(separator: str) -> re.Pattern[bytes]:
    # A quote opens a field only at the field's start: the one in 5'10" is plain text.
    edge = re.escape(separator) + r"\r\n"
    on_one_line = r'[^"\r\n]*+(?:""[^"\r\n]*+)*+"'
    # A stray quote, or a ditto mark, must not swallow rows up to the next one.
    # Such a mark is a cell on its own, so an edge follows the first and precedes the second.
    body = r'[^"]*+(?:""[^"]*+)*+'
    mark = re.escape(separator)
    inside = rf"(?![{edge}]){body}|[\r\n]{body}(?<!{mark})|{mark}{body}(?<![{edge}])"
    on_several = rf'(?:{inside})"(?= *[{edge}])'
    quoted = rf'(?<![^{edge}])"(?:{on_one_line}|{on_several})'
    return re.compile(rf'(?:(?:[^"\r\n]++|{quoted}|(?<=[^{edge}])")*+[\r\n])*+'.encode())


def split_records(
    stream: Any, separator: str, offset: int, stop: int | None
) -> Iterator[tuple[int, memoryview]]:
    """Yield (byte offset, chunk) from the stream, which stands at `offset`, until `stop`.

    A chunk begins with the line end of the record before it, and has none after its own last
    record. So blank lines stay inside a chunk, and those that end the file are in none.
    """
    records = _whole_records(separator)
    held = b""
    start = offset
    while True:
        size = CHUNK_BYTES if stop is None else min(CHUNK_BYTES, stop - offset - len(held))
        fresh = stream.read(size) if size else b""
        text = held + (fresh or b"\n")  # the last line may lack its line end
        if b'"' in text:
            end = match.end() if (match := records.match(text)) else 0
        else:
            end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        if len(text) - end > (limits.RECORD_BYTES if fresh else 0):
            raise UnclosedQuote(offset + end)
        while end and text[end - 1] in b"\r\n":
            end -= 1
        if end or (not fresh and offset == start):
            yield offset, memoryview(text)[:end] if end else memoryview(b"\n")
        held = text[end:]
        offset = offset + end
        if not fresh:
            return
