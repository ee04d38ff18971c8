"""Questions about a posterior that need its rows again.

`data` is the table that it was fitted to, or X with `y`. Columns that served as counts or weights
are remembered; arrays that did must be passed again.
"""

from collections.abc import Mapping
from typing import Any

from bayeslin._analysis.checks.checking import Check
from bayeslin._analysis.comparison import Comparison, compare_models
from bayeslin._analysis.held_out import Scorer
from bayeslin._analysis.loo import LeaveOneOut
from bayeslin._analysis.mending.mender import mended
from bayeslin._analysis.mending.trials import Table
from bayeslin._analysis.whole_groups import GroupScorer
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import tails
from bayeslin._data.arrays import n_dimensions
from bayeslin._data.source import rereadable
from bayeslin._design.designs import grouping_position
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._results.posterior import Posterior


def loo(
    fit: Posterior,
    data: Any,
    y: Any = None,
    *,
    by: Any = None,
    counts: Any = None,
    weights: Any = None,
) -> LeaveOneOut:
    """Predict each row from all the others, without refitting.

    Exact where the posterior is. A sampled one uses Pareto-smoothed importance sampling, which
    needs the `arviz` extra. Of a row with a count, one copy is left out.

    Args:
        data, y: The table that was fitted, or X and y.
        counts, weights: Columns that served as these are remembered. Arrays must be passed again.
        by: A grouping, a column, or a label for each row. Each row is then predicted from the other
            groups, by fitting again; beyond 50 groups, in 20 folds of whole groups.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> round(bl.loo(bl.fit("y ~ x", rows), rows).rmse, 2)
    0.25
    """
    scorer = Scorer(fit, "loo")
    if by is None:
        return LeaveOneOut(scorer, scorer.rows(data, y, counts, weights))
    if not isinstance(by, str) and (n_dimensions(by) != 1 or len(by) < fit._stats._moments.rows):
        raise BayeslinError(
            "by must be the name of one column or grouping, or one label for each row."
        )
    folds = by if grouping_position(fit._stats._design, by) is None else None
    metadata = RowMetadata(y, counts, weights, folds, keys=fit._noise.keys)
    scorer = GroupScorer(fit, by, data, metadata)
    return LeaveOneOut(scorer, scorer.read)


def compare(
    fits: Mapping[str, Posterior],
    data: Any,
    y: Any = None,
    *,
    counts: Any = None,
    weights: Any = None,
) -> Comparison:
    """Rank models of the same rows and response by their leave-one-out log score.

    Args:
        fits: The models, by name.
        data, y, counts, weights: As for `loo`. `data` and `weights` may also be dicts with the
            keys of `fits`, for array models that each have their own X or weights.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [2, 3, 10, 15, 27, 35, 50, 63]}
    >>> fits = {"line": bl.fit("y ~ x", rows), "curve": bl.fit("y ~ poly(x, 2)", rows)}
    >>> bl.compare(fits, rows).names
    ['curve', 'line']
    """
    if not isinstance(fits, Mapping) or not fits:
        raise BayeslinError("Pass the models as a dict, such as {'line': fit1, 'curve': fit2}.")

    def own(given: Any, name: str) -> Any:
        return given[name] if isinstance(given, Mapping) and given.keys() == fits.keys() else given

    scorers, rows = {}, {}
    for name, fit in fits.items():
        scorers[str(name)] = scorer = Scorer(fit, "compare")
        moments = fit._stats._moments
        rows[str(name)] = scorer.rows(
            own(data, name), y, counts, own(weights, name) if moments.has_weights else None
        )
    return compare_models(scorers, rows)


def check(
    fit: Posterior,
    data: Any,
    y: Any = None,
    *,
    level: float = 0.9,
    counts: Any = None,
    weights: Any = None,
) -> Check:
    """Say what is wrong with a model, each fault with its remedy. `mend` applies such remedies.

    Coverage of the leave-one-out intervals at `level` is given overall, and along the fitted value
    and each of the first 100 predictors. Dependence is sought by every column of `data` that could
    be a label or a time, so pass the whole table.

    >>> import numpy as np
    >>> x = np.random.default_rng(0).normal(size=200)
    >>> rows = {"x": x, "y": x**2 + np.random.default_rng(1).normal(size=200)}
    >>> bl.check(bl.fit("y ~ x", rows), rows).findings[0].split(":")[0]
    'Curvature'
    >>> bl.check(bl.fit("y ~ poly(x, 2)", rows), rows).findings
    []
    """
    tails(level)
    scorer = Scorer(fit, "check", is_rough=True)
    return Check(scorer, scorer.rows(data, y, counts, weights, with_candidates=True), level)


def mend(
    fit: Posterior, data: Any, y: Any = None, *, counts: Any = None, weights: Any = None
) -> Posterior:
    """The same fit, with what its rows need: groups, slopes, a correlation, a spread, heavy tails.

    The response, the population's terms, the priors, the weights and any `Sandwich` stay. The
    result's `steps` say what was added and why. Printing it also shows how far the intervals moved,
    what is still wrong, and the call that fits it directly. The arguments are those of `check`.

    >>> import numpy as np
    >>> rng, firm = np.random.default_rng(0), np.arange(400) // 10
    >>> y = rng.normal(size=40)[firm] + rng.normal(size=400)
    >>> rows = {"firm": firm, "law": firm % 2, "y": y}
    >>> better = bl.mend(bl.fit("y ~ law", rows), rows)
    >>> better.steps[0]
    'Added (1 | firm), as rows with the same firm err together.'
    """
    table = Table(rereadable(data), y, counts, weights)
    Scorer(fit, "mend")  # which refuses anything but a posterior with some noise
    result = mended(fit, table)
    return result._announced() if result.steps else result
