"""A remedy as data: `check` puts it into words to paste, and `mend` applies it."""

from __future__ import annotations

import json
import shlex
from dataclasses import dataclass, replace
from typing import Any

from bayeslin._design.designs import FormulaDesign
from bayeslin._design.editing import spelt_out, with_term
from bayeslin._fit.recipe import Model
from bayeslin._noise.base import Serial, Size
from bayeslin._noise.censored import Censored
from bayeslin._noise.constant import ConstantNoise
from bayeslin._noise.gaussian import Gaussian
from bayeslin._noise.parts import NoiseParts
from bayeslin._noise.sandwich import Sandwich
from bayeslin._noise.student_t import StudentT


@dataclass(frozen=True)
class Change:
    """Whatever is not given stays as it is."""

    term: str = ""  # to add to the formula
    edit: tuple[str, str] | None = None  # some of the formula's text, and what takes its place
    pools: str | None = None  # the grouping that those pool
    response: str = ""
    spread: tuple[tuple[str, ...], str] | None = None  # terms to take out, and one to put in
    has_tails: bool = False
    correlation: Serial | None = None
    censoring: Censored | None = None
    sandwich: Sandwich | None = None
    drops: str = ""  # a part of the noise that must make way: "size" or "sandwich"
    aside: str = ""  # words to end on
    keeps_question: bool = True  # the coefficients then stand for what they did, so `mend` may act

    @property
    def brief(self) -> str:
        """What it adds, as the object of a sentence."""
        if self.spread:
            return f"a spread by {self.spread[1]}"
        if part := self.correlation or self.sandwich:
            return call_of(part).removeprefix("bl.")
        return "StudentT's heavy tails" if self.has_tails else self.term or (self.edit or "  ")[1]


@dataclass(frozen=True)
class Outline:
    """The parts of a model that a change may touch."""

    formula: str | None
    noise: NoiseParts
    spread: tuple[str, ...]  # its terms
    pooled: tuple[str, ...]
    absorbs: bool

    @staticmethod
    def of(model: Model[Any]) -> Outline:
        design, spread = model.stats._design, model.stats._design.spread
        terms = (*spread.terms, *(f"(1 | {g.written})" for g in spread.groupings)) if spread else ()
        return Outline(
            spelt_out(design) if isinstance(design, FormulaDesign) else None,
            model.recipe.noise,
            terms,
            tuple(group.name for group in model.priors.groups if group.terms),
            model.priors.absorbs,
        )

    @property
    def ties(self) -> list[str | None]:
        """What a sandwich's clusters must not cut across: pooled groupings, and the series."""
        series = [self.noise.correlation.by] if self.noise.correlation else []
        return list(dict.fromkeys([*self.pooled, *series]))

    def after(self, change: Change) -> Outline:
        formula = self.formula
        noise = self.noise
        terms = self.spread
        if formula and change.term:
            formula = with_term(formula, change.term)
        if formula and change.edit:
            formula = formula.replace(*change.edit, 1)
        if change.drops == "size":
            noise = replace(noise, size=ConstantNoise())
            terms = ()
        if change.drops == "sandwich":
            noise = noise.without_sandwich
        if change.spread:
            terms = (*(term for term in terms if term not in change.spread[0]), change.spread[1])
        if change.spread or change.has_tails:
            noise = replace(noise, size=_size(noise.size, terms, change.has_tails))
        noise = NoiseParts(
            noise.size,
            correlation=change.correlation or noise.correlation,
            sandwich=change.sandwich or noise.sandwich,
            censoring=change.censoring or noise.censoring,
        )
        pooled = tuple(dict.fromkeys([*self.pooled, *filter(None, [change.pools])]))
        return Outline(formula, noise, terms, pooled, self.absorbs)

    def allows(self, change: Change) -> bool:
        """Whether the two combine, as far as names can tell."""
        if (change.spread or change.has_tails) and self.noise.sd is not None:
            return False
        after = self.after(change)
        if after.noise.censoring and after.noise.correlation:
            return False
        if (sandwich := after.noise.sandwich) is None:
            return True
        ties = after.ties if change.sandwich else set(after.ties) - set(self.ties)
        return all(tie is not None and [tie] == sandwich._names for tie in ties)

    def words(self, change: Change, fitted: Outline) -> str:
        """A clause to paste. Its noise is the whole of it, and its flags are those to add."""
        clauses = []
        if change.response:
            clauses.append(f"make the response {change.response}")
        if change.term:
            clauses.append(f"add + {change.term} to the formula{', before the bar' * self.absorbs}")
        if change.edit:
            clauses.append("replace {} by {}".format(*change.edit))
        if (noise := self.after(change).noise) != self.noise:
            flags = " ".join(_flags(noise, fitted.noise))
            clauses.append(f"use {as_argument(noise)}" + (f" ({flags})" if flags else ""))
        return " and ".join(clauses) + change.aside


def _size(present: Size, terms: tuple[str, ...], has_tails: bool) -> Size:
    spread = "~ " + " + ".join(terms) if terms else None
    if has_tails:
        return StudentT(spread=spread)
    changed: Any = present
    return replace(changed, spread=spread) if present._likelihood else Gaussian(spread)


def quoted(text: str | list[str]) -> str:
    return json.dumps(text, ensure_ascii=False)


def as_argument(noise: NoiseParts) -> str:
    """`noise=` as it is written in Python."""
    calls = []
    if noise.varies or noise.sd is not None:
        calls.append(f"{noise.sd:.15g}" if noise.is_known else call_of(noise.sd or noise.size))
    others = noise.correlation, noise.censoring, noise.sandwich
    calls += [call_of(part) for part in others if part is not None]
    return f"noise=[{', '.join(calls)}]" if len(calls) > 1 else f"noise={next(iter(calls), None)}"


def call_of(part: Any) -> str:
    """For a prior or a noise model."""
    if isinstance(part, Sandwich):
        names = [name or "..." for name in part._names]
        given = {"": names[0] if len(names) == 1 else names or None, "kind": part.kind}
    else:
        saved = part._to_json().items()
        given = {"" if name == "time" else name: value for name, value in saved if name != "kind"}
    arguments = (
        f"{name}{'=' * bool(name)}{quoted(value) if isinstance(value, str | list) else value}"
        for name, value in given.items()
        if value is not None
    )
    return f"bl.{type(part).__name__}({', '.join(arguments)})"


def _flags(noise: NoiseParts, fitted: NoiseParts) -> list[str]:
    flags = []
    if noise.size._likelihood and noise.size._likelihood != fitted.size._likelihood:
        flags.append("--noise student-t")
    if (spread := noise.size._spread) and spread != fitted.size._spread:
        # Between double quotes, a shell would run a name in backticks as a command.
        flags.append(f"--spread {shlex.quote(spread) if '`' in spread else quoted(spread)}")
    if (serial := noise.correlation) and serial != fitted.correlation:
        named = {"--time": serial.time, "--by": serial.by}.items()
        flags.append("--noise 'ar1(nugget=true)'" if vars(serial).get("nugget") else "--noise ar1")
        flags += [f"{flag} {shlex.quote(name)}" for flag, name in named if name]
    if (censoring := noise.censoring) and censoring != fitted.censoring:
        limits = (f"{side}={at}" for side, at in vars(censoring).items() if at is not None)
        flags.append("--noise " + shlex.quote(f"censored({', '.join(limits)})"))
    if noise.sandwich and noise.sandwich != fitted.sandwich:
        clusters = [f"--cluster {shlex.quote(name or '')}" for name in noise.sandwich._names]
        flags += clusters or ["--noise robust"]
    return flags
