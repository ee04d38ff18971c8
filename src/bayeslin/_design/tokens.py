"""A formula's text → its words."""

import re
from collections.abc import Iterator

_SIGN = r"""[^\w.\s%{`()\[\]"']"""
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_TOKEN = re.compile(
    rf"""`(?P<quoted>(?:\\.|[^`\\])*)`|%(?P<infix>[^%]*)%|(?P<value>{_QUOTED}|[\d.]+(?![\w.]))"""
    rf"|(?P<name>[\w.]+)|(?P<context>[()\[\]])|(?P<operator>{_SIGN}+(?:\s+{_SIGN}+)*)|(?P<python>{{)",
    re.DOTALL,
)
_INSIDE = re.compile(rf"{_QUOTED}|`[^`]*`|[()\[\]{{}}]", re.DOTALL)
_PIECES = re.compile(rf"{_QUOTED}|`[^`]*`|.", re.DOTALL)  # a quotation is one piece
_SPACES = re.compile(r"\s*")
_KINDS = {"quoted": "name", "infix": "operator"}


class Unreadable(Exception):
    """The reason, which may mention aliases."""


def tokens(text: str) -> Iterator[tuple[str, str, int]]:
    """The kind, the text and the position of each. A call, or anything in braces, is one word."""
    end = 0
    while (start := _SPACES.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        if not (found := _TOKEN.match(text, start)) or not (kind := found.lastgroup):
            raise Unreadable(f"A {text[start]} is opened and not closed")
        word = found[kind]
        end = found.end()
        if kind == "python":
            end = _closed(text, start)
            word = text[start + 1 : end - 1]
        while text[end : end + 1] in ("(", "[") and found.lastgroup == "name":
            end = _closed(text, end)
            kind = "python"
            word = text[start:end]
        yield _KINDS.get(kind, kind), "".join(word.split()) if kind == "operator" else word, start


def split_arguments(text: str) -> tuple[list[str], str]:
    """From just inside a call's bracket: its arguments, and the text after it closes."""
    arguments = [""]
    depth = 0
    for piece in _PIECES.finditer(text):
        depth += (piece[0] in "([{") - (piece[0] in ")]}")
        if depth < 0:
            return [argument.strip() for argument in arguments], text[piece.end() :]
        if piece[0] == "," and depth == 0:
            arguments.append("")
        else:
            arguments[-1] += piece[0]
    return [], ""


def _closed(text: str, start: int) -> int:
    """Just after the bracket that closes the one at `start`."""
    depth = 0
    for found in _INSIDE.finditer(text, start):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if not depth:
            return found.end()
    raise Unreadable(f"A {text[start]} is opened and not closed")
