"""What a label stands for, whichever program wrote it.

A file may pad its ids where the next does not, and a date has many spellings. So where labels from
two sources meet, they are matched by their identity: `007` is `7`, and `1e+05` is `100000`. Labels
keep their own spelling for display.

Zeros that end a fraction are part of the identity. Version 1.10 is not 1.1, nor is the diagnosis
250.10 the same as 250.1, and nothing in a label tells those from a dose of 1.10.
"""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC
from decimal import Decimal
from functools import cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from bayeslin._base.errors import holding_warnings
from bayeslin._data.parsing.dates import find_date_order, parse_date

JOINT = "\x1f"  # between the parts of a label of a:b, which may hold colons themselves

# Three digits after a comma may be thousands. R writes 100000 as 1e+05, but 1E5 may be a code.
_NUMBER = r"[-+]?(\d*\.?\d+([eE][-+]\d\d)?|\d+,(\d\d?|\d{4,}))"
_DATE = (
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|[A-Za-z]{3,9} \d\d?,? \d{4})([T ]\d\d?:\d\d.*)?"
)
_DURATION = r"(\d+) days?(?:,? (\d\d?):(\d\d:\d\d.*))?|(\d\d?):(\d\d:\d\d.*)"
_UUID = r"[\dA-F]{8}(-[\dA-F]{4}){3}-[\dA-F]{12}"
_BYTES = r"b'.*'|b\".*\""
# What word processors and web pages put for plain marks, and marks that cannot be seen.
_TYPESET = {
    "‘’ʼ": "'",
    "“”": '"',
    "‐‑–—−": "-",
    "\u00a0\u2009\u202f": " ",
    "\u00ad\u200b\ufeff": "",
}
_TYPED = str.maketrans({mark: plain for marks, plain in _TYPESET.items() for mark in marks})
_MIDNIGHT = re.compile(r"^(\d{4}-\d\d-\d\d)[T ]00:00(:00(\.0+)?)?$")
_ISO_TIME = re.compile(r"^(\d{4}-\d\d-\d\d)T")
_RESPELT = f"^({_NUMBER}|{_DATE}|{_DURATION}|{_UUID}|{_BYTES}|True|False)$"


def as_text(levels: Any) -> Any:
    """From a list, or from Arrow's integers or text."""
    if isinstance(levels, pa.Array):
        return levels.cast(pa.large_string())
    return pa.array(list(levels), pa.large_string())


def parts_of(levels: Any) -> list[Any]:
    """The labels of a:b as those of a, and those of b."""
    levels = as_text(levels)
    n_parts = levels[0].as_py().count(JOINT) + 1 if len(levels) else 1
    if n_parts == 1:
        return [levels]
    split = pc.split_pattern(levels, JOINT)
    return [pc.list_element(split, i) for i in range(n_parts)]


def joined(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    return pc.binary_join_element_wise(*map(as_text, parts), pa.scalar(JOINT, pa.large_string()))


def rewritten(texts: Any, is_chosen: Any, rewrite: Callable[[str], str]) -> Any:
    """There may be millions of labels, so only the chosen ones go through Python."""
    if not is_chosen.true_count:
        return texts
    chosen = [rewrite(text) for text in texts.filter(is_chosen).to_pylist()]
    return pc.replace_with_mask(texts, is_chosen, as_text(chosen))


def short_time(text: str) -> str:
    """A day without its midnight, and any other time without ISO's T."""
    if text[4:5] != "-":
        return text
    return _ISO_TIME.sub(r"\1 ", _MIDNIGHT.sub(r"\1", text))


def plainly(text: str) -> str:
    """Without the differences that nobody means, even within one table."""
    return short_time(text if text.isascii() else text.translate(_TYPED))


def twins(levels: Iterable[str]) -> set[str]:
    """The levels that `plainly` would take for another of them."""
    texts = set(levels)
    uses = Counter(map(plainly, texts))
    return {text for text in texts if uses[plainly(text)] > 1} if len(uses) < len(texts) else set()


def are_dates(levels: Any) -> bool:
    return bool(pc.match_substring_regex(as_text(levels), f"^{_DATE}$").false_count == 0)


def identities(levels: Any, usual_order: str | None = None) -> Any:
    """Text that is equal for the labels that stand for the same thing.

    Dates that do not show whether the day comes first are read in `usual_order`, if there is one.
    """
    return joined([_identities(part, usual_order) for part in parts_of(levels)])


def _identities(texts: Any, usual_order: str | None) -> Any:
    is_digits = pc.ascii_is_decimal(texts)
    if is_digits.true_count:
        unpadded = pc.ascii_lpad(pc.ascii_ltrim(texts, "0"), 1, "0")
        if not is_digits.false_count:
            return unpadded
        texts = pc.if_else(is_digits, unpadded, texts)
    is_respelt = pc.and_not(pc.match_substring_regex(texts, _RESPELT), is_digits)
    if pc.string_is_ascii(texts).false_count:
        is_respelt = pc.or_(is_respelt, pc.match_substring_regex(texts, f"[{''.join(_TYPESET)}]"))
    respelt = texts.filter(is_respelt)
    order = cache(lambda: find_date_order([respelt]) or usual_order)
    with holding_warnings():  # about the years of dates, which do not matter in a label
        return rewritten(texts, is_respelt, partial(_identity, order))


def _identity(order: Callable[[], str | None], text: str) -> str:
    text = plainly(text)
    if re.fullmatch(_NUMBER, text):
        whole, _, fraction = f"{Decimal(text.replace(',', '.')):f}".partition(".")
        return f"{whole}.{fraction}" if fraction.strip("0") else whole
    if text in ("True", "False"):
        return str(int(text == "True"))
    if re.fullmatch(_UUID, text):
        return text.lower()
    if span := re.fullmatch(_DURATION, text):  # pandas and Python each write these their own way
        hours = int(span[2] or span[4] or 0)
        return f"{span[1] or 0} days {hours:02}:{span[3] or span[5] or '00:00'}"
    with suppress(ValueError, SyntaxError, AttributeError, OverflowError):
        if re.fullmatch(_BYTES, text):
            return str(ast.literal_eval(text).decode())
        moment = parse_date(text, order)
        if moment.tzinfo:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
        return str(moment).removesuffix(" 00:00:00")
    return text
