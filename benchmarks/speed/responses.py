"""Fifty responses, in multiples of one."""

from functools import partial

import numpy as np

import bayeslin as bl
from benchmarks.speed._timing import duration, in_turns, print_table, regression, shape, verdict

VERBS = {
    "fit": bl.fit,
    "mle": bl.mle,
    "ridge, penalty=1": partial(bl.ridge, penalty=1),
    "fit, Shrink": partial(bl.fit, prior=bl.Shrink()),
    "ridge, cross-validated": bl.ridge,
}


def measure(name, X, Y):
    verb, y = VERBS[name], Y[:, -1].copy()
    np.testing.assert_allclose(verb(X, Y).coef[:, -1], verb(X, y).coef, rtol=0, atol=1e-9)
    one, several = in_turns(lambda: verb(X, y), lambda: verb(X, Y))
    ratio = several / one
    return [name, duration(one), duration(several), f"{ratio:.1f}×", verdict(ratio, 3)]


def run(scale):
    X, y = regression(round(100_000 * scale), 100)
    rng = np.random.default_rng(0)
    Y = y[:, None] + X @ rng.normal(0, 0.1, (100, 50)) + rng.standard_normal((len(X), 50))
    print_table(
        f"50 responses at {shape(*X.shape)}",
        ["verb", "one response", "fifty", "ratio", "target"],
        (measure(name, X, Y) for name in VERBS),
    )
