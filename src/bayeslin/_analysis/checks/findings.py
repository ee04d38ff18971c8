"""The sentences that the tallied residuals lead to.

A finding must be both unlikely by chance and large enough to matter, since with a million rows
every model is detectably wrong.
"""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslin._analysis.checks.bends import Tenths, fifths
from bayeslin._analysis.checks.dependence import Dependence
from bayeslin._analysis.checks.evidence import Evidence
from bayeslin._analysis.checks.logarithm import logarithm_remedy, tally_logarithm
from bayeslin._analysis.checks.remedies import Remedies, either
from bayeslin._analysis.checks.shape import TAIL_PROBABILITIES
from bayeslin._analysis.checks.tallies import FITTED, Groups, Tally
from bayeslin._analysis.checks.widening import design_effect
from bayeslin._analysis.held_out import Scorer
from bayeslin._base.errors import counted
from bayeslin._base.figures import percent
from bayeslin._base.values import tails
from bayeslin._design.rows import Rows
from bayeslin._noise.gaussian import Gaussian
from bayeslin._noise.student_t import StudentT

_ENOUGH_ROWS = 30  # for each coefficient, for it to be nearly Gaussian whatever the errors are


@dataclass(frozen=True)
class Findings:
    scorer: Scorer
    rows: Rows
    tally: Tally
    groups: dict[str, Groups]
    level: float

    def sentences(self, evidence: Evidence) -> tuple[list[str], list[str]]:
        """The findings; and notes, of faults that the model already allows for."""
        dependence = Dependence(self.scorer, self.rows, evidence, bool(self._tenths.bent()))
        dependent = dependence.sentences()
        bent, uneven = self._curvature(dependence.inflation), self._uneven_spread()
        after = " Rows that err together can cause this, so mend that first." * bool(dependent)
        bent, uneven = ([text + after for text in own] for own in (bent, uneven))
        shape = self._skew() or self._heavy_tails(bool(uneven))
        uneven, notes = ([], uneven) if self._remedies.is_sandwich else (uneven, [])
        return [*dependent, *bent, *uneven, *shape, *self._influence()], notes

    @property
    def _remedies(self) -> Remedies:
        return Remedies(self.scorer.fit)

    @cached_property
    def _tenths(self) -> Tenths:
        inflation = design_effect(self.scorer.fit._model) if self._remedies.clusters else 1
        return Tenths(self.tally.sums, self.groups, inflation)

    @cached_property
    def _logged(self) -> tuple[Tally, dict[str, Groups]] | None:
        return tally_logarithm(self.scorer.fit, self.rows, self.level, self.tally)

    def _logarithm(self, fault: str) -> list[str]:
        """The remedy, if the model of the logarithm is free of this fault."""
        if self._logged is None:
            return []
        total, groups = self._logged
        if fault == "skew":
            stays = total.shape.is_skewed(self._tenths.inflation)
            stays |= abs(total.shape.skew) > abs(self.tally.shape.skew) / 2
        else:
            tenths = Tenths(total.sums, groups)
            stays = bool(tenths.bent() if fault == "bend" else tenths.uneven())
        return [] if stays else [logarithm_remedy(self.scorer.fit)]

    def _curvature(self, inflation: float) -> list[str]:
        tenths = replace(self._tenths, inflation=self._tenths.inflation * inflation)
        if not (name := tenths.bent()):
            return []
        labels, (n, _, first, *_) = fifths(self.tally.sums[name], self.groups[name])
        i = int(np.argmax(np.abs(first) / np.sqrt(n)))
        options = self._logarithm("bend") + ([self._curve(name)] if name != FITTED else [])
        return [
            f"Curvature: the fit misses a bend along {name}. In the {labels[i]}, rows lie "
            f"{abs(first[i]) / n[i]:.2f} sd {'above' if first[i] > 0 else 'below'} it on average. "
            f"{either(options) or 'An interaction may be missing.'}"
        ]

    def _curve(self, name: str) -> str:
        has_many_values = bool(np.count_nonzero(self.tally.sums[name][0]) > 8)
        return self._remedies.for_bend(name, self._tenths.degree(name), has_many_values)

    def _uneven_spread(self) -> list[str]:
        if not (name := self._tenths.uneven()):
            return []
        labels, (n, inside, _, second, *_) = fifths(self.tally.sums[name], self.groups[name])
        is_category = isinstance(self.groups[name], list)
        quiet, noisy = (
            f"{inside[i] / n[i]:.0%} of rows in "
            f"{f'level {labels[i]!r}' if is_category else f'the {labels[i]}'}"
            for i in (np.argmin(second / n), np.argmax(second / n))
        )
        remedy = "The coefficients' intervals allow for this, but those for single rows do not."
        if not self._remedies.is_sandwich:
            options = self._logarithm("spread") + self._spread_option(name)
            if not options and self._remedies.is_plain:
                options = self._remedies.sandwich([])
            remedy = either(options) or "Weights would allow for it, if you know each row's noise."
        return [
            f"Uneven spread along {name}: {self.level:.0%} intervals cover {quiet}, but {noisy}. "
            f"{remedy}"
        ]

    def _spread_option(self, name: str) -> list[str]:
        noise, term = self.scorer.fit._noise.size, _term(name)
        if name == FITTED:
            term = " + ".join(_term(other) for other in list(self.groups)[1:6])
        elif not isinstance(self.groups[name], list):
            is_logged, is_curved = self._tenths.spread_form(name)
            term = f"log({term})" if is_logged else term
            term = f"poly({term}, 3)" if is_curved else term
        terms = []
        if present := self.rows.design.spread:
            terms = [*present.terms, *(f"(1 | {group.written})" for group in present.groupings)]
        if own := [text for text in terms if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)]:
            is_curve = any(text.startswith(("poly(", "bs(")) for text in own)
            term = f"bs({_term(name)}, df=8)" if is_curve else f"poly({_term(name)}, 3)"
            if name == FITTED or isinstance(self.groups[name], list) or term in own:
                return []
        spread = "~ " + " + ".join([*(text for text in terms if text not in own), term])
        size = StudentT(noise.df, spread) if isinstance(noise, StudentT) else Gaussian(spread)
        return self._remedies.noise_model(size) if term else []

    def _skew(self) -> list[str]:
        shape, fit, (low, high) = self.tally.shape, self.scorer.fit, tails(self.level)
        if not shape.is_skewed(self._tenths.inflation):
            return []
        if isinstance(fit._noise.size, StudentT):
            verdict = "StudentT discounts the long side, so its intervals miss the mean."
        elif fit.n >= _ENOUGH_ROWS * len(fit.names):
            verdict = "This does not harm the coefficients' intervals."
        else:
            verdict = "With so few rows, the coefficients' intervals are only rough."
        remedy = either(self._logarithm("skew"))
        if not remedy and isinstance(fit._noise.size, StudentT):
            remedy = "For the mean, fit with Gaussian noise."
        elif not remedy:
            remedy = "Heavy-tailed noise is no remedy, as it would miss the mean."
        return [
            f"Skew: the errors have a long {'upper' if shape.skew > 0 else 'lower'} side, so "
            f"intervals for single rows are lopsided: {shape.share_below(low):.1%} of rows lie "
            f"below their {percent(self.level)} interval, and {1 - shape.share_below(high):.1%} "
            f"above. {verdict} {remedy}"
        ]

    def _heavy_tails(self, is_uneven: bool) -> list[str]:
        shape, noise = self.tally.shape, self.scorer.fit._noise.size
        if (i := shape.heavy_tail) is None:
            return []
        seen, expected = shape.beyond[:, i], shape.n * TAIL_PROBABILITIES[i]
        usual = f"{expected:,.0f}" if expected >= 10 else f"{expected:.2g}"
        sentences = [
            f"Heavy tails or outliers: {counted(seen.sum(), 'row')} outside the "
            f"{100 - 100 * TAIL_PROBABILITIES[i]:.10g}% interval, where {usual} would be expected."
        ]
        if is_uneven:
            sentences.append("Uneven spread can cause this, so mend that first.")
        sentences.append("Check those rows for errors.")
        options = self._remedies.noise_model(StudentT(spread=noise._spread))
        if options and noise != StudentT(spread=noise._spread):
            sentences.append(f"To discount them, {options[0]}.")
            if seen.max() > 5 * seen.min():
                sentences.append("They lie to one side, so that fits the usual row, not the mean.")
        return [" ".join(sentences)]

    def _influence(self) -> list[str]:
        if not (rows := self.tally.influential):
            return []
        named = ", ".join(f"{row + 1:,} (Cook's distance {distance:.2g})" for distance, row in rows)
        return [
            f"Influential rows, counting from 1: {named}. Each is far from the others' fit, and "
            "moves it a lot. Check the values, and compare the fit without them."
        ]


def _term(name: str) -> str:
    return name if name.isidentifier() or name.endswith(")") else f"`{name}`"
