"""Whether the logarithm of the response would help: found by fitting and checking that model."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from bayeslin._analysis.checks.changes import Change
from bayeslin._analysis.checks.remedies import advice
from bayeslin._analysis.checks.tallies import Groups, Tally, find_groups, tally_rows
from bayeslin._analysis.held_out import Scorer
from bayeslin._base.errors import BayeslinError, backticked, holding_warnings
from bayeslin._design.blocks import Block
from bayeslin._design.designs import FormulaDesign
from bayeslin._design.expressions import Column
from bayeslin._design.rows import Rows
from bayeslin._fit.group_statistics import GroupStats
from bayeslin._fit.pipeline import solve
from bayeslin._fit.reducing import merge_grouped, summarise_grouped
from bayeslin._fit.statistics import SufficientStats
from bayeslin._noise.parts import NoiseParts
from bayeslin._priors.shrink import Shrink
from bayeslin._results.posterior import Posterior


def logged_response(fit: Posterior) -> str | None:
    """As a formula writes it. None if the response is transformed, or a setting is in its units."""
    design, priors = fit._stats._design, fit._model.priors
    stated = [p for group in priors.groups for term in group.terms for p in term.sd_priors]
    if fit._noise.sd is not None or priors.stated() or any(stated):
        return None
    if not isinstance(design, FormulaDesign) or design.response is None:
        return "log(y)"
    node = design.response.node
    if design.offsets:
        return None
    return f"log({backticked(node.name)})" if isinstance(node, Column) else None


def logarithm_remedy(fit: Posterior) -> Change:
    return advice(response=logged_response(fit), drops="size" * fit._noise.varies)


def tally_logarithm(
    fit: Posterior, rows: Rows, level: float, total: Tally
) -> tuple[Tally, dict[str, Groups]] | None:
    """None unless that model can be fitted, and predicts the response itself better."""
    if logged_response(fit) is None or np.isnan(total.log_y):
        return None
    rows = replace(rows, blocks=rows.blocks.map(_logged), whole=None)
    recipe = replace(fit._model.recipe, noise=NoiseParts(censoring=fit._noise.censoring))
    if fit._joint.convergence:  # the nearest prior that needs no sampling
        recipe = replace(recipe, prior=Shrink())
    moments, dropped, parts = rows.blocks.map(summarise_grouped).reduce(merge_grouped)
    stats = SufficientStats(
        moments, rows.design, dropped, GroupStats.merged(parts) if parts else None
    )
    try:
        with holding_warnings():
            scorer = Scorer(
                Posterior(solve(recipe, stats, rows if fit._noise.censoring else None)), "check"
            )
    except BayeslinError:
        return None
    groups = find_groups(scorer, rows)
    logged = tally_rows(scorer, rows, groups, level, with_samples=False)[0]
    # A noise model has gains of its own, which the logarithm is to replace or to join.
    is_better = logged.log_score - total.log_y > total.log_score
    is_comparable = not (fit._noise.varies or fit._noise.correlation)
    return (logged, groups) if is_better or not is_comparable else None


def _logged(block: Block) -> Block:
    return replace(block, y=np.log(block.y))
