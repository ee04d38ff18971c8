"""A formula's text → its response and its terms."""

from collections.abc import Iterable, Mapping

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, backticked
from bayeslin._design.algebra import Term, multiplied_out
from bayeslin._design.expressions import Column, columns_in
from bayeslin._design.formula.bars import Bar, split_bars
from bayeslin._design.formula.pitfalls import check_signs
from bayeslin._design.formula.syntax import parse_factor
from bayeslin._design.terms.category import Category
from bayeslin._design.terms.factor import Factor
from bayeslin._design.terms.offset import Offset
from bayeslin._design.terms.smooth import Smooth
from bayeslin._design.terms.yes_no import YesNo
from bayeslin._design.tokens import Unreadable, tokens


class Formula:
    """A formula whose text has passed the guards. `.` is not yet expanded."""

    def __init__(
        self,
        text: str,
        *,
        with_response: bool = True,
        has_pi: bool = True,
        beside: Iterable[str] = (),
    ) -> None:
        """`beside` are further responses, which are read in the same pass."""
        if len(text) > limits.FORMULA_CHARACTERS:
            raise BayeslinError(
                f"The formula is over {limits.FORMULA_CHARACTERS:,} characters long."
            )
        self.text, self._has_pi = text, has_pi
        self.factors: dict[str, Factor] = {}
        self._aliases: dict[str, str] = {}
        try:
            words = [self._word(*token) for token in tokens(text)]
        except Unreadable as error:
            raise self._unreadable(error) from None
        left, tilde, self._right = " ".join(words).partition("~")
        left_words = left.split()
        if (
            not tilde
            or "~" in self._right
            or not self._right.strip()
            or bool(left_words) != with_response
        ):
            shape = "y ~ x + z" if with_response else "~ x + z"
            raise BayeslinError(f"A formula looks like '{shape}', not {text[:80]!r}.")
        self.response = self._response(left_words) if with_response else None
        self.beside = tuple(self.response_of(left, has_pi) for left in beside)
        self.bars: list[Bar] = []
        if "|" in self._right:
            rest, self.bars = split_bars(self._right.split())
            self._right = " ".join(rest)

    @staticmethod
    def response_of(left: str, has_pi: bool = True) -> Factor:
        response = Formula(f"{left} ~ 1", has_pi=has_pi).response
        assert response is not None
        return response

    @property
    def responses(self) -> list[Factor]:
        return [*filter(None, [self.response]), *self.beside]

    @property
    def has_dot(self) -> bool:
        return "." in self._right.split()

    @property
    def columns(self) -> list[str]:
        """Every column that the text mentions."""
        factors = *self.factors.values(), *self.beside
        names = (name for factor in factors for name in columns_in(factor.node))
        return list(dict.fromkeys(names))

    @property
    def _spelt(self) -> dict[str, str]:
        """Each alias, as a formula would write it."""
        return {
            alias: backticked(self.factors[t].name) if self.factors[t].is_bare else t
            for t, alias in self._aliases.items()
        }

    def check_signs(self, factors: Mapping[str, Factor]) -> None:
        """`factors` are those of the terms, once it is known which are categories."""
        if not any(sign in self._right for sign in "/*:-"):
            return
        numeric = {
            self._aliases.get(text, "")
            for text, factor in factors.items()
            if not isinstance(factor, Category | YesNo)
        }
        check_signs(self._right, self._spelt, numeric)

    def _word(self, kind: str, text: str, position: int) -> str:
        if text == "." and self.text[position] != "`":
            return text
        if kind in ("name", "python"):
            return self._alias(parse_factor(f"`{text}`" if kind == "name" else text, self._has_pi))
        if (kind == "value" and not (text.isdecimal() and len(text) < 4)) or text in "[]":
            raise BayeslinError(
                f"{text} cannot stand alone in a formula. Put arithmetic inside I(), "
                "and an unusual column name inside backticks."
            )
        if "#" in text:
            raise BayeslinError("Write a:b for Stata's a#b, and a*b for a##b.")
        if kind == "operator" and text != "in" and text.strip("~+-*/:^|"):
            raise BayeslinError(f"{text!r} is not allowed in a formula. Put arithmetic inside I().")
        return "%in%" if text == "in" else text

    def _alias(self, factor: Factor) -> str:
        self.factors[factor.text] = factor
        if isinstance(factor, Smooth) and factor.by:
            self._alias(factor.by)
        return self._aliases.setdefault(factor.text, f"f{len(self._aliases)}")

    def _response(self, words: list[str]) -> Factor:
        factor = next(iter(self.factors.values()), None)
        if (
            len(words) > 2
            and set(words[1::2]) == {"+"}
            and set(words[::2]) <= {*self._aliases.values()}
        ):
            names = [self._spelt[word] for word in words[::2]]
            raise BayeslinError(
                f"The left of ~ can be read two ways. For a fit to each response, write "
                f"cbind({', '.join(names)}). For a fit to their sum, write I({' + '.join(names)})."
            )
        if (
            words != ["f0"]
            or factor is None
            or isinstance(factor, Category | Offset)
            or len(factor.column_names({}, False)) > 1
        ):
            raise BayeslinError(
                "The left of ~ must be one numeric response. Put several inside cbind(), "
                "arithmetic inside I(), and a name with spaces inside backticks."
            )
        return factor

    def _unreadable(self, error: Exception) -> BayeslinError:
        reason = str(error).splitlines()[0]
        for text, alias in self._aliases.items():
            reason = reason.replace(f"`{alias}`", repr(self.factors[text].name))
        return BayeslinError(
            f"Cannot read the formula {self.text[:80]!r}. {reason.rstrip('.')}. "
            "Terms are joined by +, and a name with spaces goes inside backticks."
        )

    def grouping(self, bar: Bar) -> tuple[str, ...]:
        """The names of its columns."""
        texts = {alias: text for text, alias in self._aliases.items()}
        factors = [self.factors[texts[alias]] for alias in bar.grouping]
        if odd := [factor.name for factor in factors if not isinstance(factor.node, Column)]:
            raise BayeslinError(f"A grouping is a column, not {odd[0]}. Add it to the data as one.")
        return tuple(name for factor in factors for name in columns_in(factor.node))

    def expand(self, others: Iterable[str], bar: Bar | None = None) -> list[Term]:
        """The terms on the right, or in a bar, lowest order first. `.` stands for `others`."""

        others = others if self.has_dot else []
        swept = [self._alias(parse_factor(f"`{name}`")) for name in others]
        names = {alias: self.factors[text].name for text, alias in self._aliases.items()}
        try:
            parsed = multiplied_out((bar and bar.terms) or self._right, swept, names)
        except Unreadable as error:
            raise self._unreadable(error) from None
        texts = {alias: text for text, alias in self._aliases.items()}
        terms = []
        for aliases in parsed:
            if not set(aliases) <= set(texts):
                raise BayeslinError("Put arithmetic in a formula inside I(), as in I(2*x).")
            if len(aliases) > limits.INTERACTION_ORDER:
                raise BayeslinError(
                    f"An interaction may have at most {limits.INTERACTION_ORDER} factors."
                )
            terms.append(tuple(texts[alias] for alias in aliases))
        for response in self.responses:
            if (response.text,) in terms:
                raise BayeslinError(f"{response.name} is on both sides of the formula.")
        return sorted(dict.fromkeys(terms), key=len)
