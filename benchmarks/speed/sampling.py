"""The Bayesian lasso's effective draws per second, beside PyMC with nutpie."""

from functools import partial

import numpy as np

import bayeslin as bl
from benchmarks.speed._peers import NO_PYMC, pymc
from benchmarks.speed._timing import duration, print_table, seconds, shape


def sparse_problem(n, d=50):
    """Neighbouring columns are correlated 0.5, and 20 have an effect."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    for j in range(1, d):
        X[:, j] = 0.5 * X[:, j - 1] + 0.75**0.5 * X[:, j]
    return X, X[:, :20] @ rng.normal(size=20) + rng.standard_normal(n)


def run(scale):
    X, y = sparse_problem(round(20_000 * scale))
    fit = bl.fit(X, y, prior=bl.BayesianLasso())
    ours = fit.table()["ess"].min() / seconds(lambda: bl.fit(X, y, prior=bl.BayesianLasso()))
    row = [shape(*X.shape), f"{ours:,.0f}", "", "", "", ""]
    if theirs := pymc("bayesian_lasso", 1000, X=X, y=y):
        rate = theirs["ess"] / theirs["seconds"]
        gap = np.max(np.abs(fit.coef[1:] - theirs["mean"][:-1]) / fit.sd[1:])
        met = "met" if ours >= 30 * rate else "**missed**"
        row[2:] = f"{rate:,.0f}", f"{ours / rate:.0f}×", f"≥ 30×: {met}", f"{gap:.2f} sd"
    print_table(
        "Bayesian lasso: the worst coefficient's effective draws per second, compilation left out",
        ["rows × columns", "bayeslin", "PyMC", "ratio", "target", "largest gap in means"],
        [row],
    )
    if not theirs:
        print(f"\n{NO_PYMC}")
    sizes = [round(n * scale) for n in (2_000, 20_000, 2_000_000)]
    fits = (
        partial(bl.fit, bl.sufficient_stats(*sparse_problem(n)), prior=bl.BayesianLasso())
        for n in sizes
    )
    print_table(
        "The cost of a draw, from statistics, with its share of the warm-up",
        [f"{n:,} rows" for n in sizes],
        [[duration(seconds(fit) / 4000) for fit in fits]],
    )
