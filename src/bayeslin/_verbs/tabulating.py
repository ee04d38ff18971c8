"""Tables that need no rows: tests by term, and several fits for a paper."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from bayeslin._analysis.anova import anova_table
from bayeslin._analysis.side_by_side import paper_table
from bayeslin._base.errors import BayeslinError, given
from bayeslin._fit.several.sharing import each
from bayeslin._results.estimate import Estimate
from bayeslin._results.posterior import Posterior
from bayeslin._results.several.responses import Responses
from bayeslin._results.tidy import by_response

if TYPE_CHECKING:
    import pandas as pd


def anova(fit: Posterior | Estimate | Responses[Any]) -> pd.DataFrame:
    """Test each term, after all the others that do not contain it (type II).

    The frame has df, F, p, denominator_df and test. `test` is "F" where the test is exact: flat
    priors, independent Gaussian noise, and no pooled groups. Otherwise it is "Wald". A term that
    only repeats others has 0 df, and NaN. Several responses give one frame, indexed by response
    and term.

    >>> rows = {"arm": list("aaabbbccc"), "y": [4, 5, 6, 8, 9, 7, 5, 7, 6]}
    >>> tests = bl.anova(bl.fit("y ~ arm", rows))
    >>> tests.loc["arm", ["df", "F", "p"]].astype(float).round(3).to_dict()
    {'df': 2.0, 'F': 7.0, 'p': 0.027}
    """
    if isinstance(fit, Responses):
        jobs = {name: partial(anova_table, one._model) for name, one in fit.items()}
        return by_response(each(jobs))
    return anova_table(_checked(fit, "anova")._model).frame()


def side_by_side(fits: Mapping[str, Posterior | Estimate]) -> pd.DataFrame:
    """A frame of text with a column for each fit: coefficients, rows, R², groups and assumptions.

    Its `to_markdown` and `to_latex` escape the text.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> fits = {"mean": bl.fit("y ~ 1", rows), "line": bl.fit("y ~ x", rows)}
    >>> bl.side_by_side(fits).loc["Intercept"].to_dict()
    {'mean': '8.03 (1.97)', 'line': '1.053 (0.289)'}
    """
    if not isinstance(fits, Mapping) or not fits:
        raise BayeslinError("Pass the models as a dict, such as {'line': fit1, 'curve': fit2}.")
    return paper_table({name: _checked(fit, "side_by_side") for name, fit in fits.items()})


def _checked(fit: object, verb: str) -> Posterior | Estimate:
    if not isinstance(fit, Posterior | Estimate):
        raise BayeslinError(f"{verb} needs what fit() or mle() returns, not {given(fit)}.")
    return fit
