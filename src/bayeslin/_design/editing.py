"""A formula's text, with terms added or changed. The rest stays as its author wrote it."""

from collections.abc import Iterator

from bayeslin._base.errors import backticked
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.terms.factor import Factor
from bayeslin._design.tokens import tokens


def written(factor: Factor) -> str:
    return backticked(factor.name) if factor.is_bare else factor.text


def _bars(text: str) -> Iterator[tuple[int | None, int]]:
    """For each bar: where its bracket opens, or None if it has none; and where it stands."""
    opened: list[int] = []
    for kind, word, position in tokens(text):
        if kind == "context":
            opened = [*opened, position] if word in "([" else opened[:-1]
        elif kind == "operator" and "|" in word:
            yield (opened[-1] if opened else None), text.index("|", position)


def with_term(text: str, term: str) -> str:
    end = next((bar for start, bar in _bars(text) if start is None), len(text))
    return f"{text[:end].rstrip()} + {term} {text[end:]}".rstrip()


def with_slope(text: str, grouping: str, slope: str) -> tuple[str, str] | None:
    """The group term that gives this grouping alone its intercept; and that with a slope added."""
    for start, bar in _bars(text):
        rest = text[bar : text.find(")", bar) + 1]
        names = "".join(rest.strip("|)").split()).replace("`", "")
        if start is None or names.casefold() != "".join(grouping.split()).casefold():
            continue
        words = "".join(text[start + 1 : bar].split())
        if not (words.startswith(("0", "-1")) or words.endswith(("+0", "-1"))):
            bars = "||" if rest.startswith("||") else "|"
            varying = text[start:bar]
            return varying + rest, f"{varying.rstrip()} + {slope} {bars} {rest.lstrip('| ')}"
    return None


def spelt_out(design: FormulaDesign) -> str:
    """With any `.` replaced, since that leaves out whatever a group term or the noise names."""
    text = design.formula
    dots = [at for _, word, at in tokens(text) if word == "." and text[at] != "`"]
    bare = dict.fromkeys(
        written(design.factors[name])
        for products in design.terms.values()
        for product in products
        for name, _ in product
        if design.factors[name].is_bare
    )
    columns = " + ".join(bare) or "1"
    for at in reversed(dots):
        is_alone = text[:at].rstrip()[-1] in "~+" and text[at + 1 :].lstrip()[:1] in ("", *"+-|")
        text = text[:at] + (columns if is_alone else f"({columns})") + text[at + 1 :]
    return text


def slope_terms(design: FormulaDesign, most_columns: int) -> dict[int, str]:
    """The positions in `names` of the main effects that have few columns, each with its term."""
    curves = {curve.smooth.text for curve in design.curves}
    found: dict[int, str] = {}
    for term, products in design.terms.items():
        names = {name for product in products for name, _ in product}
        if (
            len(names) == 1
            and not names & curves
            and len(design.term_columns[term]) <= most_columns
        ):
            found |= dict.fromkeys(design.term_columns[term], written(design.factors[names.pop()]))
    return found
