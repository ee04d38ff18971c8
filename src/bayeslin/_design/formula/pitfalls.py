"""Signs that join terms, in places where their author more likely meant arithmetic."""

import re
from collections.abc import Collection, Mapping

from bayeslin._base.errors import warn


def check_signs(right: str, names: Mapping[str, str], numeric: Collection[str]) -> None:
    """`right` is a formula's right side in aliases, such as `f1 / f2`, with spaces between."""

    def tell(found: re.Match[str], effect: str, meant: str) -> None:
        written, effect, meant = (
            re.sub(r"\bf\d+\b", lambda alias: names[alias[0]], text)
            for text in (found[0], effect, meant)
        )
        warn(f"In a formula, '{written}' {effect}. For arithmetic, write I({meant}).")

    if found := re.search(r"\b1 / (f\d+|\( [^()]* \))", right):
        tell(found, f"means just {found[1]}", found[0])
    for found in re.finditer(r"\b(f\d+) ([*:]) \1\b", right):
        if found[1] in numeric:
            tell(found, f"means just {found[1]}", f"{found[1]} ** 2")
    for found in re.finditer(r"\b(f\d+) / (f\d+)\b", right):
        if found[1] in numeric and found[2] in numeric:
            tell(
                found, f"means {found[1]} + {found[1]}:{found[2]}, and is best so written", found[0]
            )
    # In R a 1 is no term, and neither is a term with a sign before it.
    for found in re.finditer(r"\b1 [*:] f\d+|\bf\d+ : 1\b", right):
        tell(found, "gives no term", found[0].replace(":", "*"))
    for found in re.finditer(r"\+ ?- ?(f\d+)\b", right):
        tell(found, f"neither adds nor removes {found[1]}", f"-{found[1]}")
    words = right.split()
    for found in () if "." in words else re.finditer(r"(?:\bf\d+ )?(?<!\+)- (f\d+)\b", right):
        if words.count(found[1]) == 1:
            tell(found, f"only removes {found[1]}, which is not among the terms", found[0])
