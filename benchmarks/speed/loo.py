"""Leave-one-out and `check`, in multiples of the fit."""

from functools import partial

import numpy as np

import bayeslin as bl
from benchmarks.speed import groups
from benchmarks.speed._timing import duration, in_turns, print_table, regression, verdict


def row(name, fit, question, target, rounds):
    fitting, asking = in_turns(fit, partial(question, fit()), rounds=rounds)
    ratio = asking / fitting
    return [name, duration(fitting), duration(asking), f"{ratio:.1f}×", verdict(ratio, target)]


def leave_one_out(n):
    X = regression(n, 20)[0]
    noise = np.random.default_rng(2).standard_normal(n)
    for prior, slope in (bl.Flat(), 1), (bl.Shrink(), 1), (bl.Shrink(), 0.05), (bl.Shrink(), 0.005):
        y = slope * X.sum(axis=1) + noise
        name = f"`loo` under `{prior!r}`, with 20 slopes of {slope}"
        yield row(name, partial(bl.fit, X, y, prior=prior), lambda f, y=y: bl.loo(f, X, y), 6, 4)


def checks(n):
    data = groups.rows(n, n // 10)
    curved = data.drop(columns=["g", "h"]).assign(y=data.y + np.sin(2 * data.x0))
    smooth = groups.FIXED.replace("x0", "s(x0)").replace("x1", "s(x1)")
    cases = {"grouped": (f"{groups.FIXED} + (1 | g)", data), "smooth": (smooth, curved)}
    for name, (formula, rows) in cases.items():
        fit = partial(bl.fit, formula, rows)
        yield row(f"`check` of a {name} fit", fit, partial(bl.check, data=rows), 5, 2)


def run(scale):
    n = round(1_000_000 * scale)
    header = ["work", "the fit", "the work", "ratio", "target"]
    print_table(f"On {n:,} rows", header, [*leave_one_out(n), *checks(n)])
