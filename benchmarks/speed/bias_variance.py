"""The exact decomposition over a grid of penalties, beside mlxtend's bootstrap."""

from functools import partial

import numpy as np
from sklearn.linear_model import Ridge

import bayeslin as bl
from benchmarks.speed._timing import duration, print_table, seconds, shape

try:
    from mlxtend.evaluate import bias_variance_decomp
except ImportError:
    bias_variance_decomp = None

PENALTIES = np.geomspace(1e-2, 1e4, 100)
ROUNDS = 200
TARGET = 1000


def bootstrap_grid(X, y, X_test, y_test, rounds):
    for penalty in PENALTIES:
        bias_variance_decomp(
            Ridge(alpha=penalty), X, y, X_test, y_test, "mse", num_rounds=rounds, random_seed=0
        )


def run(scale):
    rng, rounds = np.random.default_rng(0), max(round(ROUNDS * scale), 2)
    X, X_test = inputs = rng.normal(size=(2, 1000, 20))
    truth, truth_test = truths = inputs @ rng.normal(size=20) + np.sin(2 * inputs[..., 0])
    y, y_test = truths + rng.normal(size=truths.shape)
    test = {"X_test": X_test, "truth_test": truth_test}
    ours = seconds(partial(bl.exact_bias_variance, X, truth, noise=1, penalties=PENALTIES, **test))
    row = [shape(*X.shape), duration(ours), "", "", ""]
    if bias_variance_decomp:
        theirs = seconds(partial(bootstrap_grid, X, y, X_test, y_test, rounds))
        met = "met" if theirs >= TARGET * ours else "**missed**"
        row[2:] = duration(theirs), f"{theirs / ours:,.0f}×", f"≥ {TARGET:,}×: {met}"
    print_table(
        f"Bias and variance of ridge at {len(PENALTIES)} penalties, on {len(X_test):,} test rows",
        ["rows × columns", "bayeslin, exact", f"mlxtend, {rounds} rounds", "ratio", "target"],
        [row],
    )
    if not bias_variance_decomp:
        print("\nInstall mlxtend to compare with its bootstrap.")
