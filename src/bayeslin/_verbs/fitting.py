"""Statistics, the posterior, and loading what was saved.

In every verb, `model, data` is a formula and a table; or X and y; or `SufficientStats` alone.
"""

from dataclasses import replace
from typing import Any

from bayeslin._base import archive
from bayeslin._base.atomic import PathLike
from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array, Seed, unprefixed
from bayeslin._design.designs import without_spread
from bayeslin._engines.joint import Sampling
from bayeslin._fit.adding import statistics_like
from bayeslin._fit.binding import PriorSpec, checked_prior
from bayeslin._fit.pipeline import statistics
from bayeslin._fit.reading import Data
from bayeslin._fit.recipe import Recipe
from bayeslin._fit.saving import restore_model
from bayeslin._fit.statistics import SufficientStats
from bayeslin._fit.upgrading.formats import upgraded
from bayeslin._noise.parts import NoiseSpec, checked_noise
from bayeslin._results.estimate import Estimate
from bayeslin._results.posterior import Posterior
from bayeslin._results.several.responses import Responses
from bayeslin._verbs.responding import fitted


def sufficient_stats(
    model: Any,
    data: Any = None,
    *,
    like: SufficientStats | Estimate | Posterior | None = None,
    intercept: bool = True,
    counts: Any = None,
    weights: Any = None,
) -> SufficientStats:
    """Reduce rows to statistics that merge exactly, and that every fitting verb accepts.

    Args:
        model, data: A formula and a table, or X and y, as in `fit`; but only one response.
        like: Statistics or a fit whose levels and transforms to reuse, so that the two can merge.
        intercept: For arrays. A formula says `- 1`.
        counts: A row stands for this many observations. An array, or a column's name.
        weights: A row's noise variance is σ²/weight. An array, or a column's name. For a survey's
            weights, fit with `noise=Sandwich()`.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> stats = bl.sufficient_stats("y ~ x", rows)
    >>> bl.fit(stats).coef.round(2), bl.ridge(stats, penalty=5).coef.round(2)
    (array([1.05, 1.99]), array([2.6 , 1.55]))
    """
    if like is None:
        stats = statistics(Data(model, data, intercept, counts, weights))
        return stats._whole or stats
    if not isinstance(like, SufficientStats | Estimate | Posterior):
        raise BayeslinError(
            f"like must be statistics or a fitted model, not {type(like).__name__}."
        )
    first = like if isinstance(like, SufficientStats) else like._stats
    design = first._design
    if not isinstance(model, str):
        return statistics_like(first, model, data, counts, weights)
    if model.replace(" ", "") != (design.formula or "").replace(" ", ""):
        raise BayeslinError(
            f"like= was made with {design.formula or 'arrays'!r}, not the formula {model!r}."
        )
    return statistics_like(first, data, None, counts, weights)


def fit(
    model: Any,
    data: Any = None,
    *,
    prior: PriorSpec = None,
    noise: NoiseSpec = None,
    seed: Seed = 0,
    draws: int = 1000,
    chains: int = 4,
    intercept: bool = True,
    counts: Any = None,
    weights: Any = None,
) -> Posterior:
    """The posterior of y = xᵀw + noise, with the noise and any learnt scale integrated out.

    `cbind(y1, y2) ~ x`, or a y of several columns, gives `Responses`: a fit for each. So it does
    in `mle`, `map_estimate`, `ridge` and `lasso`.

    Args:
        model, data: A formula and a table; or X and y; or `SufficientStats` alone. A table is a
            frame, a dict of columns, a list of dicts, a path, an open binary file or `Files`. X
            may be sparse. In a formula, `s(x)` is a smooth curve, `(1 + x | g)` pools the levels
            of g, and `y ~ x | g` absorbs them.
        prior: One prior for all slopes, or a dict of priors by coefficient, term, tuple of
            coefficients, or `"*"` for the other slopes. What is left out is flat. None means
            `Flat()`, or `Shrink()` where the distinct rows do not outnumber the columns. In a
            dict, `HalfNormal` or `HalfCauchy` may cover a group's sd.
        noise: None for p(σ) ∝ 1/σ; a known sd; a prior on σ (`HalfNormal`, `HalfCauchy`,
            `Flat()`); or a noise model (`Sandwich`, `AR1`, `Unstructured`, `Gaussian`, `StudentT`,
            `Censored`). A list combines them, with at most one each of a size, a correlation,
            `Censored` and `Sandwich`.
        seed, draws, chains: For priors that need sampling. `draws` is for each chain.
        intercept, counts, weights: As in `sufficient_stats`.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> fit = bl.fit("y ~ x", rows)
    >>> fit.coef.round(2), fit.sd.round(2)
    (array([1.05, 1.99]), array([0.29, 0.07]))
    >>> fit.predictive({"x": [7]}).interval(0.9).round(1)
    array([[14.4, 15.7]])
    """
    recipe = Recipe(
        "bayes", checked_prior(prior), checked_noise(noise), Sampling.checked(draws, chains, seed)
    )
    return fitted(Posterior, recipe, Data(model, data, intercept, counts, weights))


def load(path: PathLike) -> Any:
    """The `SufficientStats`, `Estimate`, `Posterior` or `Responses` that was saved at `path`.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> bl.fit("y ~ x", rows).save("line.npz")
    >>> bl.load("line.npz").predict({"x": [7]}).round(1)
    array([15.])
    """
    with archive.reading(path) as (metadata, arrays, origin):
        if metadata["kind"] != "responses":
            return origin.mark(_restored(metadata, arrays, metadata["version"]))
        fits = {}
        for j, (name, part) in enumerate(metadata["responses"].items()):
            fits[name] = _restored(part, unprefixed(f"{j}.", arrays), metadata["version"])
        return origin.mark(Responses(fits))


def _restored(metadata: dict[str, Any], arrays: dict[str, Array], version: int) -> Any:
    if version < archive.VERSION:
        metadata, arrays = upgraded(metadata, arrays)
    stats = SufficientStats._restore(metadata, arrays)
    if metadata["kind"] == "statistics":
        return replace(stats, _design=without_spread(stats._design), _spread=None)
    result = {"estimate": Estimate, "posterior": Posterior}[metadata["kind"]]
    return result(restore_model(metadata, arrays, stats))
