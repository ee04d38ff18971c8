"""Take the first remedy that works, check again, and end with a sandwich.

The noise is modelled to make the estimates precise, and the sandwich keeps their intervals honest
where that model is wrong. Steps are chosen from the residuals alone. One that moves a coefficient
by more than chance has changed the question, and gives way to the sandwich, which moves nothing.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from bayeslin._analysis.checks.changes import Change, Outline, as_argument, call_of, quoted
from bayeslin._analysis.checks.finding import Fault, Finding
from bayeslin._analysis.checks.remedies import A_SAMPLE, LEAST_CLUSTERS
from bayeslin._analysis.mending.moves import Move, how_far, loses_intervals, move_beyond_chance
from bayeslin._analysis.mending.trials import MOST_ROWS, Table
from bayeslin._base.errors import BayeslinError, holding_warnings, listing, warn
from bayeslin._base.progress import progress
from bayeslin._engines.joint import Sampling
from bayeslin._fit.naming import shortened
from bayeslin._fit.recipe import Mending
from bayeslin._noise.sandwich import Sandwich
from bayeslin._results.posterior import Posterior

_MOST_STEPS = {
    Fault.GROUPS: 3,
    Fault.SLOPES: 2,
    Fault.CORRELATION: 2,
    Fault.SPREAD: 3,
    Fault.SHAPE: 1,
}
_WHY_CLUSTERED = "the intervals should hold even if this model of the noise is wrong"
_WHY_UNCLUSTERED = "the intervals should hold even if some rows are noisier than others"
_NARROWING = Fault.GROUPS, Fault.SLOPES, Fault.CORRELATION  # these leave intervals too narrow
_WHY_IT_MOVES = {
    Fault.GROUPS: "Its column goes with the groups' levels, so its slope is one thing within "
    "groups and another between them",
    Fault.SLOPES: "The groups' slopes go with their sizes or their levels",
    Fault.CORRELATION: "Its slope is one thing from step to step, and another over the long run",
    Fault.SPREAD: "Its slope is one thing in the quiet rows, and another in the noisy ones",
    Fault.SHAPE: "The rows that lie far out follow another slope than the rest",
}


@dataclass(frozen=True, eq=False)
class _Step:
    fault: Fault | None  # None for the last sandwich
    change: Change
    sentence: str
    outline: Outline
    fit: Posterior


def mended(fit: Posterior, table: Table) -> Posterior:
    with progress("Mending", None) as advance:
        mender = _Mender(fit, table)
        while mender.step():
            advance(1)
        mender.protect()
        advance(1)
        return mender.finished()


class _Mender:
    def __init__(self, fit: Posterior, table: Table) -> None:
        self._given = fit
        self._whole = table
        self._table = table
        self._first_outline = Outline.of(fit._model)
        self._first = fit
        self._steps: list[_Step] = []
        self._passed_over: list[str] = []
        self._tried: set[str] = set()
        self._why_a_sandwich = ""  # a finding that waits for it
        self._robust: dict[str | None, Posterior | None] = {}
        self._findings = table.findings(fit).of_noise()
        if fit._stats._moments.rows > 2 * MOST_ROWS and self._next():
            found = (
                change.pools or _series(change) for f in self._findings for change in f.remedies
            )
            groupings = (group.name for group in fit._model.priors.groups)
            labels = filter(None, [*self._first_outline.ties, *found, *groupings])
            self._table = table.sampled(fit, next(labels, None))
            self._first = self._table.trial(fit, self._first_outline)
        elif fit._model.priors.is_sampled and self._next():
            self._first = table.trial(fit, self._first_outline)

    @property
    def _outline(self) -> Outline:
        return self._steps[-1].outline if self._steps else self._first_outline

    @property
    def _fit(self) -> Posterior:
        return self._steps[-1].fit if self._steps else self._first

    def _usable(self, finding: Finding) -> list[Change]:
        """A sandwich comes last, as it would hide the other findings."""
        taken = sum(step.fault == finding.fault for step in self._steps)
        if finding.reason in self._tried or taken >= _MOST_STEPS.get(finding.fault, 0):
            return []
        is_fixed = (
            self._given._noise.takes_sampling_weights and self._given._stats._moments.has_weights
        )
        changes = [
            change
            for change in finding.remedies
            if change.keeps_question
            and self._outline.allows(change)
            and (change.sandwich or not is_fixed)  # a noise model would misread survey weights
            and not (change.sandwich and self._given._model.priors.is_sampled)
        ]
        return sorted(changes, key=lambda change: change.sandwich is not None)

    def _next(self) -> Finding | None:
        return next((finding for finding in self._findings if self._usable(finding)), None)

    def step(self) -> bool:
        """Whether there was a finding to try."""
        if (finding := self._next()) is None:
            return False
        changes = self._usable(finding)
        self._tried.add(finding.reason)
        for change in changes:
            if change.sandwich and self._outline.ties:
                self._why_a_sandwich = finding.reason
                break
            if self._takes(finding.fault, change, finding.reason):
                break
        return True

    def _takes(self, fault: Fault | None, change: Change, reason: str) -> bool:
        outline = self._outline.after(change)
        remark = ""
        try:
            fit = self._table.trial(self._given, outline)
            if lost := loses_intervals(self._first, fit):
                raise BayeslinError(f"It would leave {listing(lost, 3)} with no interval.")
            move, robust = (None, None) if change.sandwich else self._move(fit, outline)
            # A label of a few levels that moves a slope is a predictor, which was left out.
            is_predictor = 0 < _sizes(fit).get(change.pools or "", 0) < LEAST_CLUSTERS
            if move and fault and (robust or is_predictor):
                raise BayeslinError(f"It would move {move}. {_WHY_IT_MOVES[fault]}.")
            findings = self._table.findings(fit).of_noise() if fault else []
        except BayeslinError as error:
            self._passed_over.append(f"Passed over {change.brief}, although {reason}. {error}")
            return False
        if move and fault:
            remark = f" That moved {move}. {_WHY_IT_MOVES[fault]}."
        sentence = f"Added {change.brief}, as {reason}.{remark}"
        self._steps.append(_Step(fault, change, sentence, outline, fit))
        self._findings = findings
        return True

    def _move(self, fit: Posterior, outline: Outline) -> tuple[Move | None, Posterior | None]:
        """Any move from the first fit; and that fit with a sandwich, if it can have one."""
        if move_beyond_chance(self._first, self._first, fit) is None:
            return None, None
        robust = None
        if sandwich := self._sandwich(fit, outline):
            (cluster,) = sandwich._names or [None]
            if cluster not in self._robust:
                try:
                    protected = self._first_outline.after(Change(sandwich=sandwich))
                    self._robust[cluster] = self._table.trial(self._given, protected)
                except BayeslinError:
                    self._robust[cluster] = None
            robust = self._robust[cluster]
        move = move_beyond_chance(self._first, robust or self._first, fit)
        if move and not robust and move_beyond_chance(self._fit, self._fit, fit) is None:
            return None, None  # an earlier step made this move, and has said so
        return move, None if self._given._model.priors.is_sampled else robust

    def _sandwich(self, fit: Posterior, outline: Outline) -> Sandwich | None:
        """On the coarsest of the groupings and series, if it has levels enough."""
        if outline.noise.sandwich or None in outline.ties:
            return outline.noise.sandwich
        sizes = _sizes(fit)
        name = min(filter(None, outline.ties), key=lambda name: sizes.get(name, 0), default=None)
        return Sandwich(name) if name is None or sizes.get(name, 0) >= A_SAMPLE else None

    def protect(self) -> None:
        """The rows have shown that they are not plain, and no model of them is quite right."""
        is_wanted = self._steps or self._passed_over or self._why_a_sandwich
        if not is_wanted or self._outline.noise.sandwich or self._given._model.priors.is_sampled:
            return
        if sandwich := self._sandwich(self._fit, self._outline):
            reason = _WHY_CLUSTERED if sandwich._names else _WHY_UNCLUSTERED
            self._takes(None, Change(sandwich=sandwich), self._why_a_sandwich or reason)

    def finished(self) -> Posterior:
        """Steps are dropped from the end, until all the rows can be fitted as the user asked."""
        fit = self._given
        while self._steps:
            try:
                fit = self._in_full(self._steps[-1])
                break
            except BayeslinError as error:
                self._passed_over.append(f"Passed over {self._steps.pop().change.brief}. {error}")
        wrong = self._still_wrong()
        sentences = [step.sentence for step in self._steps], self._passed_over, wrong
        steps, passed_over, wrong = (shortened(fit._stats._design, some) for some in sentences)
        moved = how_far(self._given, fit) if steps else ""
        mending = Mending(steps, passed_over, moved, wrong, _call(fit, self._outline, self._whole))
        return Posterior(replace(fit._model, mending=mending))

    def _still_wrong(self) -> list[str]:
        """A fault that narrows the intervals is also warned of, as not everyone prints the fit."""
        try:
            with holding_warnings():
                findings = self._table.findings(self._fit)
                wrong, notes = findings.sentences()
                left = [f for f in findings.every if f.fault in _NARROWING and not f.is_minor]
        except BayeslinError as error:
            return [f"The result could not be checked. {error}"]
        for text in shortened(self._fit._stats._design, [finding.text for finding in left]):
            warn(f"mend could not put this right. {text} Print the fit for what to do.")
        return wrong + notes

    def _in_full(self, step: _Step) -> Posterior:
        recipe = self._given._model.recipe
        if step.outline.noise.sandwich and self._table is self._whole:  # the trial was just that
            return Posterior(
                replace(step.fit._model, recipe=replace(recipe, noise=step.outline.noise))
            )
        with holding_warnings():
            return self._whole.fitted(self._given, recipe, step.outline)


def _sizes(fit: Posterior) -> dict[str, int]:
    """The levels of each grouping, and of the series."""
    labels = fit._stats._labels(fit._noise.keys.get("series"))
    return {name: len(levels) for name, levels in labels.items()}


def _series(change: Change) -> str | None:
    return change.correlation.by if change.correlation else None


def _call(fit: Posterior, outline: Outline, table: Table) -> str:
    recipe, design = fit._model.recipe, fit._stats._design
    arguments = [quoted(outline.formula), "data"] if outline.formula else ["X", "y"]
    if recipe.prior is not None:
        arguments.append(f"prior={_prior(recipe.prior)}")
    if (noise := as_argument(outline.noise)) != "noise=None":
        arguments.append(noise)
    usual = vars(Sampling())
    arguments += [f"{k}={v!r}" for k, v in vars(recipe.sampling).items() if v != usual[k]]
    if not (outline.formula or design.intercept):
        arguments.append("intercept=False")
    for role, given in ("counts", table.counts), ("weights", table.weights):
        if role in design.roles or given is not None:
            arguments.append(
                f"{role}={quoted(design.roles[role]) if role in design.roles else role}"
            )
    return f"bl.fit({', '.join(arguments)})"


def _prior(prior: Any) -> str:
    if not isinstance(prior, Mapping):
        return call_of(prior)
    return "{" + ", ".join(f"{key!r}: {call_of(value)}" for key, value in prior.items()) + "}"
