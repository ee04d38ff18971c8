"""A fit with `Shrink`, beside the bare product XᵀX and the usual libraries."""

import statsmodels.api as sm
from sklearn.linear_model import BayesianRidge, Ridge

import bayeslin as bl
from benchmarks.speed._timing import (
    duration,
    megabytes,
    peak_bytes,
    print_table,
    regression,
    seconds,
    shape,
    verdict,
)

# Rows, columns, and the most time allowed in multiples of X.T @ X.
SIZES = [(2_000_000, 20, 2.5), (1_000_000, 100, 1.5), (100_000, 1_000, 1.6)]

RIVALS = {
    "BayesianRidge": lambda X, y: BayesianRidge().fit(X, y),
    "Ridge": lambda X, y: Ridge().fit(X, y),
    "statsmodels OLS": lambda X, y: sm.OLS(y, sm.add_constant(X)).fit(),
}


def fit(X, y):
    """Reads the answer too, so that nothing lazy escapes the clock."""
    posterior = bl.fit(X, y, prior=bl.Shrink())
    return posterior.coef, posterior.sd


def large(n, d, target):
    X, y = regression(n, d)
    bare, ours = seconds(lambda: X.T @ X), seconds(lambda: fit(X, y))
    rivals = [seconds(lambda rival=rival: rival(X, y)) for rival in RIVALS.values()]
    return [
        shape(n, d),
        duration(bare),
        f"{ours / bare:.2f}×",
        verdict(ours / bare, target),
        *(f"{theirs / bare:.1f}×" for theirs in rivals),
    ]


def small(n, d):
    X, y = regression(n, d)
    ours, theirs = seconds(lambda: fit(X, y)), seconds(lambda: BayesianRidge().fit(X, y))
    ratio = ours / theirs
    return [shape(n, d), duration(ours), duration(theirs), f"{ratio:.2f}×", verdict(ratio, 1)]


def memory(n, d):
    X, y = regression(n, d)
    peak = peak_bytes(lambda: fit(X, y))
    share = 100 * peak / X.nbytes
    sizes = megabytes(X.nbytes), megabytes(peak)
    return [shape(n, d), *sizes, f"{share:.1f}%", verdict(share, 10, "%")]


def run(scale):
    print_table(
        "Fitting, in multiples of `X.T @ X`",
        ["rows × columns", "`X.T @ X`", "bayeslin", "target", *RIVALS],
        (large(round(n * scale), d, target) for n, d, target in SIZES),
    )
    print_table(
        "A small fit",
        ["rows × columns", "bayeslin", "BayesianRidge", "ratio", "target"],
        [small(100, 5)],
    )
    print_table(
        "Extra memory while fitting",
        ["rows × columns", "X", "peak", "share of X", "target"],
        [memory(round(1_000_000 * scale), 100)],
    )
