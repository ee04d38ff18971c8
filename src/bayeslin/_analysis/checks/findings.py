"""The findings that the tallied residuals lead to.

A finding must be both unlikely by chance and large enough to matter, since with a million rows
every model is detectably wrong.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from bayeslin._analysis.checks.bends import Tenths, fifths
from bayeslin._analysis.checks.changes import Change, Outline
from bayeslin._analysis.checks.dependence import Dependence
from bayeslin._analysis.checks.evidence import Evidence
from bayeslin._analysis.checks.finding import Fault, Finding, sentences
from bayeslin._analysis.checks.logarithm import logarithm_remedy, tally_logarithm
from bayeslin._analysis.checks.missed_mean import patterns, piles, stiff_curves
from bayeslin._analysis.checks.remedies import Remedies
from bayeslin._analysis.checks.shape import TAIL_PROBABILITIES
from bayeslin._analysis.checks.tallies import FITTED, Groups, Tally, find_groups, tally_rows
from bayeslin._analysis.checks.widening import design_effect
from bayeslin._analysis.held_out import Scorer
from bayeslin._base.errors import counted
from bayeslin._base.figures import percent
from bayeslin._base.values import tails
from bayeslin._design.rows import Rows
from bayeslin._noise.student_t import StudentT

_ALLOWED_FOR = "The coefficients' intervals allow for this, but those for single rows do not."
_LOPSIDED = "They lie to one side, so heavy tails fit the usual row, and not the mean."
_CHANCE = 0.01
_LEAST_EXCESS = 1.33  # of the variance over the known noise's, where I² is 25%
_LEAST_GAP = 0.6  # between two shares of misses, over the share that there should be
_NEXT_TO_NONE = 0.01  # rows
_ROW_NUMBERS = "rownames", "index"
_ENOUGH_ROWS = 30  # for each coefficient, for it to be nearly Gaussian whatever the errors are


@dataclass(frozen=True)
class Findings:
    scorer: Scorer
    rows: Rows
    tally: Tally
    evidence: Evidence
    groups: dict[str, Groups]
    level: float

    @staticmethod
    def of(scorer: Scorer, rows: Rows, level: float) -> Findings:
        groups = find_groups(scorer, rows)
        return Findings(scorer, rows, *tally_rows(scorer, rows, groups, level), groups, level)

    def of_noise(self) -> list[Finding]:
        """Those that `mend` may act on. They are quicker, as they try no logarithm."""
        return self._found(with_advice=False)

    @cached_property
    def every(self) -> list[Finding]:
        return self._found(with_advice=True)

    def sentences(self) -> tuple[list[str], list[str]]:
        """The findings; and notes, of faults that the model already allows for."""
        found = self.every
        outline = Outline.of(self.scorer.fit._model)
        allowed = [f for f in found if f.fault == Fault.SPREAD and self._remedies.is_sandwich]
        notes = [f"{finding.text} {_ALLOWED_FOR}" for finding in allowed if not finding.is_minor]
        return sentences([finding for finding in found if finding not in allowed], outline), notes

    def _found(self, with_advice: bool) -> list[Finding]:
        fit = self.scorer.fit
        bent = self._tenths.bent()
        found = list(piles(fit, self.tally.extremes))
        has_pile = bool(found)
        found += self._dependence.findings()
        found += [] if any(f.fault == Fault.GROUPS for f in found) else self._too_varied()
        is_dependent = any(f.fault != Fault.PILE and not f.is_minor for f in found)
        later = []
        if with_advice:
            later += [*self._curvature(), *stiff_curves(fit, self.rows, bent)]
            later += patterns(fit, self.evidence)
        uneven = self._uneven_spread(with_advice) + self._noisy_levels()
        cause = "Rows that err together can cause this, so mend that first." if is_dependent else ""
        found += [replace(finding, after=cause) for finding in later + uneven]
        if not has_pile and not (fit._noise.is_known and is_dependent):
            found += self._skew(with_advice) or self._heavy_tails(bool(uneven))
        return sorted(found + self._influence(), key=lambda finding: finding.fault)

    @cached_property
    def _dependence(self) -> Dependence:
        return Dependence(self.scorer, self.rows, self.evidence, self._tenths.bent())

    @property
    def _remedies(self) -> Remedies:
        return Remedies(self.scorer.fit)

    @cached_property
    def _tenths(self) -> Tenths:
        inflation = design_effect(self.scorer.fit._model) if self._remedies.clusters else 1
        known = (
            {name for name, _ in self.rows.design.requests()} if self.rows.design.formula else ()
        )
        clocks = [name for name in self.groups if name in self.evidence.times and name not in known]
        return Tenths(self.tally.sums, self.groups, inflation, clocks)

    @cached_property
    def _logged(self) -> tuple[Tally, dict[str, Groups]] | None:
        return tally_logarithm(self.scorer.fit, self.rows, self.level, self.tally)

    def _logarithm(self, fault: str) -> list[Change]:
        """The remedy, if the model of the logarithm is free of this fault."""
        if self._logged is None:
            return []
        total, groups = self._logged
        if fault == "skew":
            stays = total.shape.is_skewed(self._tenths.inflation)
            stays |= abs(total.shape.skew) > abs(self.tally.shape.skew) / 2
        else:
            tenths = Tenths(total.sums, groups, clocks=self._tenths.clocks)
            stays = bool(tenths.bent() if fault == "bend" else tenths.uneven())
        return [] if stays else [logarithm_remedy(self.scorer.fit)]

    def _too_varied(self) -> list[Finding]:
        """Cochran's Q, for a known noise."""
        fit = self.scorer.fit
        n, squares = self.tally.sums[FITTED][[0, 3]].sum(axis=1)
        is_beyond = squares > _LEAST_EXCESS * n and special.chdtrc(n, squares) < _CHANCE
        if not fit._noise.is_known or not is_beyond or fit._noise.sandwich:
            return []
        named = sorted(self.evidence.identifiers, key=lambda name: name in _ROW_NUMBERS)
        finding = Finding(
            Fault.GROUPS,
            "Heterogeneity: the rows differ by more than their known noise allows, so the "
            f"intervals are too narrow. Their errors are {(squares / n) ** 0.5:.1f} times as "
            "large, or more.",
            "the rows differ by more than their known noise allows",
            [self._remedies.pooled(name) for name in named[:1]],
            "Give each row a label in a column, such as study, and pool its levels.",
        )
        return [finding]

    def _curvature(self) -> list[Finding]:
        inflation = self._tenths.inflation * self._dependence.inflation
        # A bend that stands in for a label is reported, even if the label would account for it.
        is_label = self._tenths.bent() in self.evidence.labels
        tenths = self._tenths if is_label else replace(self._tenths, inflation=inflation)
        if not (name := tenths.bent()):
            return []
        labels, (n, _, first, *_) = fifths(self.tally.sums[name], self.groups[name])
        i = int(np.argmax(np.abs(first) / np.sqrt(n)))
        finding = Finding(
            Fault.MEAN,
            f"Curvature: the fit misses a bend along {name}. In the {labels[i]}, rows lie "
            f"{abs(first[i]) / n[i]:.2f} sd {'above' if first[i] > 0 else 'below'} it on average.",
            remedies=self._logarithm("bend") + ([self._curve(name)] if name != FITTED else []),
            otherwise="An interaction may be missing.",
        )
        return [finding]

    def _curve(self, name: str) -> Change:
        has_many_values = bool(np.count_nonzero(self.tally.sums[name][0]) > 8)
        return self._remedies.for_bend(name, self._tenths.degree(name), has_many_values)

    def _uneven_spread(self, with_advice: bool) -> list[Finding]:
        if not (name := self._tenths.uneven()):
            return []
        labels, (n, inside, _, second, *_) = fifths(self.tally.sums[name], self.groups[name])
        is_category = isinstance(self.groups[name], list)
        ends = [np.argmin(second / n), np.argmax(second / n)]
        quiet, noisy = (
            f"{inside[i] / n[i]:.0%} of rows in "
            f"{f'level {labels[i]!r}' if is_category else f'the {labels[i]}'}"
            for i in ends
        )
        remedies = (self._logarithm("spread") if with_advice else []) + self._spread_option(name)
        if not remedies and self.scorer.fit._noise.is_plain:
            remedies = [self._remedies.sandwich([])]
        misses = 1 - inside[ends] / n[ends]
        finding = Finding(
            Fault.SPREAD,
            f"Uneven spread along {name}: {self.level:.0%} intervals cover {quiet}, but {noisy}.",
            f"the noise varies along {name}",
            remedies,
            "Weights would allow for it, if you know each row's noise.",
            is_minor=bool(misses[1] - misses[0] < _LEAST_GAP * (1 - self.level)),
        )
        return [finding]

    def _noisy_levels(self) -> list[Finding]:
        """A spread takes one grouping."""
        design, noisy = self.rows.design, self.evidence.noisy
        if not noisy or not design.formula or (design.spread and design.spread.groupings):
            return []
        name = max(noisy, key=lambda name: noisy[name])
        term = self._remedies.pooled(name).term
        finding = Finding(
            Fault.SPREAD,
            f"Uneven spread between levels: the noise sd of one {name} is typically "
            f"{np.exp(noisy[name] * 2**0.5):.1f} times another's.",
            f"the noise differs from one {name} to another",
            [Change(spread=((), term))],
            "Weights would allow for it, if you know each row's noise.",
        )
        return [finding]

    def _spread_option(self, name: str) -> list[Change]:
        term = _term(name)
        is_category = isinstance(self.groups[name], list)
        present = Outline.of(self.scorer.fit._model).spread
        if name == FITTED:
            others = (other for other in list(self.groups)[1:6] if not _mentioning(other, present))
            term = " + ".join(map(_term, others))
        elif not is_category:
            is_logged, is_curved = self._tenths.spread_form(name)
            term = f"log({term})" if is_logged else term
            term = f"cr({term}, df=3)" if is_curved else term
        if along := _mentioning(name, present):
            is_curve = any(text.startswith(("poly(", "bs(", "cr(")) for text in along)
            term = f"cr({_term(name)}, df={6 if is_curve else 3})"
            if name == FITTED or is_category or term in along:
                return []
        return [Change(spread=(along, term))] if term else []

    def _skew(self, with_advice: bool) -> list[Finding]:
        shape = self.tally.shape
        fit = self.scorer.fit
        low, high = tails(self.level)
        if not shape.is_skewed(self._tenths.inflation):
            return []
        otherwise = "Heavy-tailed noise is no remedy, as it would miss the mean."
        if isinstance(fit._noise.size, StudentT):
            verdict = "StudentT discounts the long side, so its intervals miss the mean."
            otherwise = "For the mean, fit with Gaussian noise."
        elif fit.n >= _ENOUGH_ROWS * len(fit.names):
            verdict = "This does not harm the coefficients' intervals."
        else:
            verdict = "With so few rows, the coefficients' intervals are only rough."
        finding = Finding(
            Fault.SHAPE,
            f"Skew: the errors have a long {'upper' if shape.skew > 0 else 'lower'} side, so "
            f"intervals for single rows are lopsided: {shape.share_below(low):.1%} of rows lie "
            f"below their {percent(self.level)} interval, and {1 - shape.share_below(high):.1%} "
            f"above. {verdict}",
            remedies=self._logarithm("skew") if with_advice else [],
            otherwise=otherwise,
        )
        return [finding]

    def _heavy_tails(self, is_uneven: bool) -> list[Finding]:
        shape, size = self.tally.shape, self.scorer.fit._noise.size
        if (i := shape.heavy_tail) is None:
            return []
        seen = shape.beyond[:, i]
        expected = shape.n * TAIL_PROBABILITIES[i]
        usual = f"{expected:,.0f}" if expected >= 10 else f"{expected:.2g}"
        usual = usual if expected >= _NEXT_TO_NONE else "none"
        wildest = self.tally.wildest[: max(round(seen.sum()), 1)]
        which = "the worst of them" if seen.sum() > len(wildest) else "them"
        is_lopsided = bool(seen.max() > 5 * seen.min())
        discounting = Change(has_tails=True)
        finding = Finding(
            Fault.SHAPE,
            f"Heavy tails or outliers: {counted(seen.sum(), 'row')} further out than one in "
            f"{1 / TAIL_PROBABILITIES[i]:,.0f} should be, where {usual} would be expected. "
            + ("Uneven spread can cause this, so mend that first. " if is_uneven else "")
            + f"Check {which} for errors; counting from 1, "
            f"{'they are rows' if len(wildest) > 1 else 'it is row'} "
            f"{', '.join(str(row + 1) for _, row in wildest)}.",
            "some rows lie far out on both sides",
            []
            if size == StudentT(spread=size._spread)
            else [replace(discounting, keeps_question=not is_lopsided and not size._likelihood)],
            after=_LOPSIDED if is_lopsided else "",
        )
        return [finding]

    def _influence(self) -> list[Finding]:
        if not (rows := self.tally.influential):
            return []
        named = ", ".join(f"{row + 1:,} (Cook's distance {distance:.2g})" for distance, row in rows)
        text = (
            f"Influential rows, counting from 1: {named}. Each is far from the others' fit, and "
            "moves it a lot. Check the values, and compare the fit without them."
        )
        return [Finding(Fault.INFLUENCE, text)]


def _mentioning(name: str, terms: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(term for term in terms if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", term))


def _term(name: str) -> str:
    return name if name.isidentifier() or name.endswith(")") else f"`{name}`"
