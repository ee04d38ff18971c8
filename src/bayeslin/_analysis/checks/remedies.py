"""The changes that `check` may advise, as text to paste. Each is one that a route serves."""

from __future__ import annotations

import itertools
import json
import shlex
from dataclasses import dataclass
from typing import Any

from bayeslin._base import limits
from bayeslin._base.errors import backticked
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.expressions import Apply, Date, Learnt, columns_in, walk
from bayeslin._design.terms.category import Category
from bayeslin._design.terms.factor import Factor
from bayeslin._design.terms.offset import Offset
from bayeslin._design.terms.smooth import FIRST_K, Smooth
from bayeslin._design.terms.splines import CyclicSpline
from bayeslin._fit.routes import ROUTES
from bayeslin._noise.constant import ConstantNoise
from bayeslin._present.smooths import curve_freedoms
from bayeslin._results.posterior import Posterior

_CYCLES_AND_STEPS = "sin", "cos", "Mod", "Lt", "LtE", "Gt", "GtE", "Eq", "NotEq"
_LEAST_CLUSTERS = 5  # with fewer, a sandwich has too few degrees of freedom to be of use


def quoted(text: str | list[str]) -> str:
    return json.dumps(text, ensure_ascii=False)


def either(options: list[str]) -> str:
    """The options as one sentence."""
    text = "; or ".join(options)
    return f"{text[0].upper()}{text[1:]}." if text else ""


def _is_served(is_grouped: bool, noise: str, priors: frozenset[str]) -> bool:
    routes = (route for route in ROUTES if route.is_bayes and route.is_grouped == is_grouped)
    return any(noise in r.noises.split() and priors <= set(r.priors.split()) for r in routes)


@dataclass(frozen=True)
class Remedies:
    """Each method gives the clauses for `either`: none if the model cannot take that change."""

    fit: Posterior

    @property
    def is_plain(self) -> bool:
        return isinstance(self.fit._noise, ConstantNoise)

    @property
    def is_sandwich(self) -> bool:
        return self.fit._noise._family == "sandwich"

    @property
    def is_serial(self) -> bool:
        return self.fit._noise._is_serial

    @property
    def clusters(self) -> list[Any]:
        """A sandwich's clusterings, each a column's name or labels."""
        return getattr(self.fit._noise, "_clusterings", [])

    def is_grouping(self, name: str | None) -> bool:
        groupings = self.fit._stats._design.groupings
        return any(grouping.name.casefold() == str(name).casefold() for grouping in groupings)

    def has_means(self, name: str | None) -> bool:
        """Whether the model has a mean for each level of this column."""
        design = self.fit._stats._design
        if name is None or not isinstance(design, FormulaDesign):
            return False
        columns = [column for factor in design.categories for column, _ in design.needs(factor)]
        columns += [column for grouping in design.groupings for column in grouping.columns]
        return name.casefold() in map(str.casefold, columns)

    def _with_prior(self, family: str, is_grouped: bool, smooths: bool = True) -> list[str]:
        """Words to end a clause: none if the fit's priors will do, or else the nearest that do."""
        families = self.fit._model.priors.families - (set() if smooths else {"smooth"})
        kept = families & {"smooth"}  # whatever the prior
        options = {"": families, " with prior=bl.Shrink()": kept | {"shrink"}}
        options[" with prior=bl.Flat()"] = kept
        return [text for text, own in options.items() if _is_served(is_grouped, family, own)][:1]

    @property
    def _takes_smooth(self) -> bool:
        """Whether one more can join the model as it is."""
        priors, noise = self.fit._model.priors, self.fit._noise._family
        is_served = _is_served(bool(priors.groups), noise, priors.families | {"smooth"})
        return is_served and len(priors.bends) < limits.SMOOTHS

    def _fixing_smooths(self) -> str | None:
        """Words that give each smooth its present freedom for good. None if that is not simple."""
        curves, freedoms = self.fit._stats._design.curves, curve_freedoms(self.fit._model)
        if any(curve.smooth.spline.by or curve.smooth.spline.period for curve in curves):
            return None
        words = ""
        for curve, edf in zip(curves, freedoms.values(), strict=True):
            df, x = min(round(edf) + 2, len(curve.columns) + 1), curve.smooth.variable
            words += f"replace {curve.smooth.text} by {f'cr({x}, df={df})' if df > 2 else x} and "
        return words

    def _add(self, term: str) -> str:
        place = ", before the bar" * self.fit._model.priors.absorbs
        return f"add + {term} to the formula{place}"

    def for_bend(self, name: str, degree: int, has_many_values: bool) -> str:
        """`degree` is that of the least polynomial that follows the bend, up to 4."""
        design, x = self.fit._stats._design, backticked(name)
        if not isinstance(design, FormulaDesign):
            return f"add powers of {name} to X, up to {degree + 2 * (degree > 3)}"
        terms = [[text for text, _ in product] for own in design.terms.values() for product in own]
        fixed = (design.factors[text] for text in dict.fromkeys(itertools.chain(*terms)))
        own = [
            factor
            for factor in fixed
            if set(columns_in(factor.node)) == {name} and _is_trend(factor)
        ]
        if smooth := next((f for f in own if isinstance(f, Smooth)), None):
            return f"replace {smooth.text} by {_doubled(smooth, design)}"
        interacts = any(len(term) > 1 and factor.text in term for term in terms for factor in own)
        width = max((len(factor.column_names(design.states, False)) for factor in own), default=1)
        if self._takes_smooth and not interacts:
            logs = (
                f.text for f in own if isinstance(f.node, Apply) and f.node.function[:3] == "log"
            )
            term = f"s({next(logs, x)}{f', k={2 * width}' * (width > 10)})"
        elif has_many_values and (degree > 3 or width > 1):
            term = f"bs({x}, df={max(8, 2 * width)})"
        else:
            term = f"poly({x}, {max(degree, width + 1)})"
        if not own:
            return self._add(term)
        varying = {text for g in design.groupings for product in g.products for text, _ in product}
        place = ", outside the group terms" * any(factor.text in varying for factor in own)
        written = [x if factor.is_bare else factor.text for factor in own]
        return f"replace {' + '.join(written)} by {term}{place}"

    def noise_model(self, kind: str, spread: str | None) -> list[str]:
        """It would replace a sandwich or AR1, and so lose what that allows for."""
        first = self._fixing_smooths()
        if self.fit._model.priors.groups or self.is_sandwich or self.is_serial or first is None:
            return []
        flags = ["--noise student-t"] * (kind == "StudentT")
        # Between double quotes, a shell would run a name in backticks as a command.
        in_shell = shlex.quote if "`" in (spread or "") else quoted
        flags += [f"--spread {in_shell(spread)}"] if spread else []
        call = f"noise=bl.{kind}({f'spread={quoted(spread)}' if spread else ''})"
        return [
            f"{first}use {call} ({' '.join(flags)}){prior}"
            for prior in self._with_prior("reweighted", False, smooths=False)
        ]

    def sandwich(self, names: list[str]) -> list[str]:
        groups = self.fit._model.priors.groups
        if not all(group.is_absorbed for group in groups):
            return []
        given = quoted(names[0] if len(names) == 1 else names) if names else ""
        flags = " ".join(f"--cluster {shlex.quote(name)}" for name in names) or "--noise robust"
        return [
            f"use noise=bl.Sandwich({given}) ({flags}){prior}"
            for prior in self._with_prior("sandwich", bool(groups))
        ]

    def for_label(self, name: str, n_levels: int, is_coarser: bool) -> list[str]:
        term, known = backticked(name), self.clusters
        pooled, robust = [], []
        if self.is_plain or self._is_own_series(name):
            priors = self._with_prior(self.fit._noise._family, True)
            pooled = [self._add(f"(1 | {term})") + prior for prior in priors]
        if n_levels >= _LEAST_CLUSTERS:
            if not known or (is_coarser and len(known) == 1):
                robust = self.sandwich([name])
            elif len(known) == 1 and isinstance(known[0], str):
                robust = self.sandwich([known[0], name])
        if pooled and self.fit._model.priors.families:  # whoever chose a prior wants to keep it
            robust = []
        options = robust + pooled if self.fit._model.priors.absorbs else pooled + robust
        return options or [self._add(f"C({term})")]

    def _is_own_series(self, name: str) -> bool:
        by = getattr(self.fit._noise, "by", None)
        return isinstance(by, str) and by == name and not self.fit._model.priors.groups

    def for_order(self, time: str | None, by: str | None, n_series: int, pool: bool) -> list[str]:
        """With `pool`, the series differ in their means too."""
        options = self.sandwich([by]) if by and n_series >= _LEAST_CLUSTERS else []
        groupings = self.fit._stats._design.groupings
        if groupings and not (
            len(groupings) == 1 and self.is_grouping(by) and not groupings[0].products
        ):
            return options
        arguments = [quoted(time)] if time else []
        arguments += [f"by={quoted(by)}"] if by else []
        named = {"--time": time, "--by": by}.items()
        flags = "".join(f" {flag} {shlex.quote(name)}" for flag, name in named if name)
        clause = f"use noise=bl.AR1({', '.join(arguments)}) (--noise ar1{flags})"
        if by and pool:
            clause = f"{self._add(f'(1 | {backticked(by)})')} and {clause}"
        priors = self._with_prior("ar1", pool or bool(groupings))
        return [clause + prior for prior in priors] + options


def _is_trend(factor: Factor) -> bool:
    """Whether a curve can take its place. A season, a step or a category has its own meaning."""
    if isinstance(factor, Smooth) and factor.spline.period:
        return False
    return not isinstance(factor, Category | Offset) and not any(
        isinstance(node, Date)
        or (isinstance(node, Apply) and node.function in _CYCLES_AND_STEPS)
        or (isinstance(node, Learnt) and isinstance(node.transform, CyclicSpline))
        for node in walk(factor.node)
    )


def _doubled(smooth: Smooth, design: FormulaDesign) -> str:
    present = smooth.size(design.states)
    k, by = min(max(2 * present, FIRST_K), limits.SPLINE_COLUMNS), smooth.spline.by
    level = f", by={backticked(by.name) if by.is_bare else by.text}" if by else ""
    return f"s({smooth.variable}, k={k}{level})"
