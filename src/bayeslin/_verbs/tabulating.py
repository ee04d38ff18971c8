"""Tables that need no rows: tests by term, and several fits for a paper."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from bayeslin._analysis.anova import anova_table
from bayeslin._analysis.side_by_side import paper_table
from bayeslin._base.errors import BayeslinError
from bayeslin._results.estimate import Estimate
from bayeslin._results.posterior import Posterior

if TYPE_CHECKING:
    import pandas as pd


def anova(fit: Posterior | Estimate) -> pd.DataFrame:
    """Test each term, after all the others that do not contain it (type II).

    The frame has df, F, p, denominator_df and test. `test` is "F" where the test is exact: flat
    priors, independent Gaussian noise, and no pooled groups. Otherwise it is "Wald". A term that
    only repeats others has 0 df, and NaN.
    """
    return anova_table(_checked(fit, "anova")._model)


def side_by_side(fits: Mapping[str, Posterior | Estimate]) -> pd.DataFrame:
    """A frame of text with a column for each fit: coefficients, rows, R², groups and assumptions.

    Its `to_markdown` and `to_latex` escape the text.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise BayeslinError("Pass the models as a dict, such as {'line': fit1, 'curve': fit2}.")
    return paper_table({name: _checked(fit, "side_by_side") for name, fit in fits.items()})


def _checked(fit: object, verb: str) -> Posterior | Estimate:
    if not isinstance(fit, Posterior | Estimate):
        raise BayeslinError(f"{verb} needs what fit() or mle() returns, not {type(fit).__name__}.")
    return fit
