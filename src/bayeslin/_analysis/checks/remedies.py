"""The changes that `check` may advise, as text to paste. Each adds to the model as it is."""

from __future__ import annotations

import itertools
import json
import shlex
from dataclasses import dataclass, replace
from typing import Any

from bayeslin._base import limits
from bayeslin._base.errors import backticked
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.expressions import Apply, Date, Learnt, columns_in, walk
from bayeslin._design.terms.category import Category
from bayeslin._design.terms.factor import Factor
from bayeslin._design.terms.offset import Offset
from bayeslin._design.terms.penalised_spline import FIRST_K
from bayeslin._design.terms.smooth import Smooth
from bayeslin._design.terms.splines import CyclicSpline
from bayeslin._noise.ar1 import AR1
from bayeslin._noise.base import Size
from bayeslin._noise.parts import NoiseParts
from bayeslin._noise.sandwich import Sandwich
from bayeslin._results.posterior import Posterior

_CYCLES_AND_STEPS = "sin", "cos", "Mod", "Lt", "LtE", "Gt", "GtE", "Eq", "NotEq"
_LEAST_CLUSTERS = 5  # with fewer, a sandwich has too few degrees of freedom to be of use


def quoted(text: str | list[str]) -> str:
    return json.dumps(text, ensure_ascii=False)


def either(options: list[str]) -> str:
    """The options as one sentence."""
    text = "; or ".join(options)
    return f"{text[0].upper()}{text[1:]}." if text else ""


def as_argument(noise: NoiseParts) -> str:
    """`noise=` as it is written in Python."""
    calls = []
    if noise.varies or noise.sd is not None:
        calls.append(f"{noise.sd:g}" if noise.is_known else _call(noise.sd or noise.size))
    others = noise.correlation, noise.censoring, noise.sandwich
    calls += [_call(part) for part in others if part is not None]
    return f"noise=[{', '.join(calls)}]" if len(calls) > 1 else f"noise={next(iter(calls), None)}"


def _call(part: Any) -> str:
    if isinstance(part, Sandwich):
        names = [name or "..." for name in part._names]
        given = {"": names[0] if len(names) == 1 else names or None, "kind": part.kind}
    else:
        given = {"" if name == "time" else name: value for name, value in vars(part).items()}
    arguments = (
        f"{name}{'=' * bool(name)}{quoted(value) if isinstance(value, str | list) else value}"
        for name, value in given.items()
        if value is not None
    )
    return f"bl.{type(part).__name__}({', '.join(arguments)})"


@dataclass(frozen=True)
class Remedies:
    """Each method gives the clauses for `either`: none if the model cannot take that change."""

    fit: Posterior

    @property
    def is_plain(self) -> bool:
        return self.fit._noise.is_plain

    @property
    def is_sandwich(self) -> bool:
        return self.fit._noise.sandwich is not None

    @property
    def is_serial(self) -> bool:
        return self.fit._noise.correlation is not None

    @property
    def clusters(self) -> list[Any]:
        """A sandwich's clusterings, each a column's name or labels."""
        return getattr(self.fit._noise.sandwich, "_clusterings", [])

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
        if self.fit._model.priors.n_smoothnesses < limits.SMOOTHS and not interacts:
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

    def _use(self, flags: str, **part: Any) -> str:
        """The flags are only those to add."""
        return f"use {as_argument(replace(self.fit._noise, **part))} ({flags})"

    def noise_model(self, size: Size) -> list[str]:
        is_new = size._likelihood and size._likelihood != self.fit._noise.size._likelihood
        flags = ["--noise student-t"] if is_new else []
        if spread := size._spread:
            # Between double quotes, a shell would run a name in backticks as a command.
            flags.append(f"--spread {shlex.quote(spread) if '`' in spread else quoted(spread)}")
        return [self._use(" ".join(flags), size=size)]

    def _ties(self) -> list[str | None]:
        """What a sandwich's clusters must not cut across: pooled groupings, and the series."""
        ties: list[str | None] = [g.name for g in self.fit._model.priors.groups if g.terms]
        correlation = self.fit._noise.correlation
        return [*ties, correlation.by] if correlation else ties

    def sandwich(self, names: list[str]) -> list[str]:
        if any([tie] != names for tie in self._ties()):
            return []
        flags = " ".join(f"--cluster {shlex.quote(name)}" for name in names) or "--noise robust"
        prior = " with prior=bl.Shrink()" if self.fit._model.priors.is_sampled else ""
        return [self._use(flags, sandwich=Sandwich(names or None)) + prior]

    def for_label(self, name: str, n_levels: int, is_coarser: bool) -> list[str]:
        term, known = backticked(name), self.clusters
        pooled = [] if self.is_sandwich else [self._add(f"(1 | {term})")]
        robust = []
        if n_levels >= _LEAST_CLUSTERS:
            if not known or (is_coarser and len(known) == 1):
                robust = self.sandwich([name])
            elif len(known) == 1 and isinstance(known[0], str):
                robust = self.sandwich([known[0], name])
        if pooled and self.fit._model.priors.is_sampled:  # whoever chose a prior wants to keep it
            robust = []
        options = robust + pooled if self.fit._model.priors.absorbs else pooled + robust
        return options or [self._add(f"C({term})")]

    def for_order(self, time: str | None, by: str | None, n_series: int, pool: bool) -> list[str]:
        """With `pool`, the series differ in their means too."""
        options = self.sandwich([by]) if by and n_series >= _LEAST_CLUSTERS else []
        if self.fit._noise.censoring:  # which takes no correlation
            if time is None:
                return options or ["add a term for whatever the rows are in order of"]
            term = (
                f"(1 + {backticked(time)} | {backticked(by)})" if by else f"s({backticked(time)})"
            )
            return [*options, self._add(term)]
        named = {"--time": time, "--by": by}.items()
        flags = "".join(f" {flag} {shlex.quote(name)}" for flag, name in named if name)
        # Clusters that cut across the series could not stay.
        sandwich = self.fit._noise.sandwich if self.clusters == [by] else None
        clause = self._use(f"--noise ar1{flags}", correlation=AR1(time, by), sandwich=sandwich)
        if by and pool:
            clause = f"{self._add(f'(1 | {backticked(by)})')} and {clause}"
        return [clause, *options]


def _is_trend(factor: Factor) -> bool:
    """Whether a curve can take its place. A season, step, surface or category means more."""
    if isinstance(factor, Smooth) and (len(factor.sides) > 1 or not factor.is_open):
        return False
    return not isinstance(factor, Category | Offset) and not any(
        isinstance(node, Date)
        or (isinstance(node, Apply) and node.function in _CYCLES_AND_STEPS)
        or (isinstance(node, Learnt) and isinstance(node.transform, CyclicSpline))
        for node in walk(factor.node)
    )


def _doubled(smooth: Smooth, design: FormulaDesign) -> str:
    present = smooth.sides[0].size(design.states)
    k, by = min(max(2 * present, FIRST_K), limits.SPLINE_COLUMNS), smooth.by
    level = f", by={backticked(by.name) if by.is_bare else by.text}" if by else ""
    return f"s({smooth.variables}, k={k}{level})"
