"""A formula fit and its table on a few rows, beside statsmodels."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import bayeslin as bl
from benchmarks.speed._timing import duration, in_turns, print_table

FORMULA = "y ~ a + np.log(b) + g"


def their_table(data):
    fit = smf.ols(FORMULA, data).fit()
    return fit.conf_int().assign(mean=fit.params, sd=fit.bse, p=fit.pvalues)


def run(scale):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(1, 2, (200, 3)), columns=["y", "a", "b"])
    data["g"] = rng.choice(list("pqr"), 200)
    ours, theirs = in_turns(lambda: bl.fit(FORMULA, data).table(), lambda: their_table(data))
    verdict = f"≥ 2×: {'met' if theirs >= 2 * ours else '**missed**'}"
    row = [duration(ours), duration(theirs), f"{theirs / ours:.1f}×", verdict]
    print_table(
        "A formula fit and its table, on 200 rows",
        ["bayeslin", "statsmodels", "lead", "target"],
        [row],
    )
