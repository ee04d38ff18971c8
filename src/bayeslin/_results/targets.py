"""New rows → the quantities to predict, with NaN for those that cannot be."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayeslin._base.errors import counted, warn
from bayeslin._base.values import Array
from bayeslin._design.blocks import Block, spread_out
from bayeslin._engines.joint import Solved
from bayeslin._engines.query import Query
from bayeslin._fit.naming import shown_names
from bayeslin._fit.queries import query_of
from bayeslin._fit.reach import far_columns
from bayeslin._fit.recipe import Model
from bayeslin._priors.faint import huge_prior, outgrown


@dataclass(frozen=True, eq=False)
class Gaps:
    """The rows that get NaN, and why; and the columns that are far outside the fitted rows."""

    n: int = 0
    causes: frozenset[str] = frozenset()
    far: dict[str, str] = field(default_factory=dict)  # each with an example
    faint: tuple[str, ...] = ()  # those that barely varied, and so have a huge prior

    def __add__(self, other: "Gaps") -> "Gaps":
        causes = frozenset(sorted(self.causes | other.causes)[:5])
        faint = tuple(dict.fromkeys(self.faint + other.faint))
        return Gaps(self.n + other.n, causes, other.far | self.far, faint)

    def report(self) -> None:
        if self.n:
            warn(
                f"The result is NaN for {counted(self.n, 'row')}, because of "
                f"{'; '.join(sorted(self.causes))}."
            )
        sentences = []
        if self.far:
            named = [f"{name!r} is {value}" for name, value in self.far.items()]
            n_more = len(named) - 3
            more = f", and likewise {counted(n_more, 'other column')}" if n_more > 0 else ""
            sentences.append(
                f"Some new rows are far outside those that were fitted: {', '.join(named[:3])}"
                f"{more}. Check the units. The predictions and their intervals assume that the "
                "model holds that far out."
            )
        if self.faint:
            cause = "Some columns vary far more in the new rows than in those that were fitted."
            sentences += [cause, huge_prior(list(self.faint))]
        if sentences:
            warn(" ".join(sentences))


@dataclass(frozen=True, eq=False)
class Targets:
    """n quantities, of which those at `kept` (None: all) are offset + the query's."""

    n: int
    query: Query
    offset: float | Array = 0.0  # one for all the query's rows, or one for each
    kept: Array | None = None
    gaps: Gaps = Gaps()
    original: Any = None  # the n rows as they were read, if that was asked for

    def spread_out(self, values: Array) -> Array:
        """Values for the query's rows → one for each of the n, NaN for the others."""
        return spread_out(values, self.kept, self.n)

    def pick(self, values: Array) -> Array:
        """The reverse of `spread_out`."""
        return values if self.kept is None else values[self.kept]

    def mean(self, solved: Solved) -> Array:
        return self.spread_out(self.offset + solved.mean(self.query))


def targets_of(
    model: Model[Any], with_noise: bool, groups: str, finite: bool, block: Block
) -> Targets:
    """With noise, each row gets the noise variance over its weight.

    If `finite`, what the data do not determine is predicted by the model without it, and is
    given a wide interval.
    """
    noise = None
    if with_noise:
        noise = np.ones(len(block.X)) if block.weights is None else 1 / block.weights
    query = query_of(model, block, noise, groups == "new")
    solved = model.solved
    if groups == "none" and query.groups is not None:
        query.groups.Z[:] = 0
    original = block.batch and block.batch.original
    offset = solved.coordinates.centre[-1] + (0 if block.offset is None else block.offset)
    targets = Targets(block.n, query, offset, block.kept, original=original)
    if block.kept is not None:
        n_gaps = block.n - len(block.X)
        causes = block.causes
        if n_gaps > block.n_missing:
            causes |= {"a weight of 0"}
        targets = replace(targets, gaps=Gaps(n_gaps, causes))
    centred = query.x if solved.coordinates.intercept else None
    if far := far_columns(model.stats._design, model.stats._moments, block, centred):
        targets = replace(targets, gaps=targets.gaps + Gaps(far=far))
    if len(faint := outgrown(model.priors, model.stats._moments, block.X)):
        names = shown_names(model.stats._design)[int(model.priors.intercept) :]
        targets = replace(targets, gaps=targets.gaps + Gaps(faint=tuple(names[j] for j in faint)))
    for k, group in enumerate(model.priors.groups):
        if (
            group.is_absorbed
            and (rows := targets.query.groups)
            and (is_new := rows.labels[:, k] != "").any()
        ):
            targets = _without(
                targets, is_new, f"the unseen level {rows.labels[is_new, k][0]!r} of {group.name!r}"
            )
    if (finite and noise is None) or not (is_unknown := solved.undetermined(targets.query)).any():
        return targets
    if finite:
        return _with_doubt(model, targets, is_unknown)
    cause = "values that break a dependence between columns, which the data do not determine"
    if solved.groups and solved.groups.confounded.has_noise:
        cause = "a level whose effects cannot be told from the noise (pass groups='none')"
    return _without(targets, is_unknown, cause)


def _with_doubt(model: Model[Any], targets: Targets, is_unknown: Array) -> Targets:
    """An unseen level is predicted as another one, so may be off by as much as two rows differ."""
    query, noise_sd = targets.query, model.solved.noise_sd
    assert query.noise is not None
    response_sd = model.stats._moments.scales(centred=True)[-1]
    doubt = 2 * (response_sd / noise_sd) ** 2 if noise_sd else 0
    return replace(targets, query=replace(query, noise=query.noise + doubt * is_unknown))


def _without(targets: Targets, is_gap: Array, cause: str) -> Targets:
    gaps = targets.gaps + Gaps(int(is_gap.sum()), frozenset([cause]))
    kept = targets.pick(np.arange(targets.n))[~is_gap]
    offset = targets.offset[~is_gap] if isinstance(targets.offset, np.ndarray) else targets.offset
    return replace(targets, query=targets.query[~is_gap], offset=offset, kept=kept, gaps=gaps)
