"""Coverage of 95% intervals in designs that give few degrees of freedom. Every true slope is 0."""

import warnings
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import bayeslin as bl
from benchmarks.quality._command import main
from benchmarks.speed._timing import print_table


def panel(rng, firms, years, treated, treated_sd=1.0):
    """x and the noise each have a part for the firm and one for the year."""
    g, t = np.divmod(np.arange(firms * years), years)

    def shared():
        return rng.normal(size=firms)[g] + rng.normal(size=years)[t]

    x = shared() + rng.normal(size=len(g))
    y = shared() + rng.normal(size=len(g)) * np.where(g < treated, treated_sd, 1)
    return {"g": g, "t": t, "law": 1.0 * ((g < treated) & (t >= years // 2)), "x": x, "y": y}


def one_huge(rng, small=15, shared_sd=1.0):
    g = np.repeat(np.arange(small + 1), [1000] + [5] * small)
    y = shared_sd * rng.normal(size=small + 1)[g] + rng.normal(size=len(g))
    return {"g": g, "x": rng.normal(size=small + 1)[g], "arm": g % 2, "y": y}


def singletons(rng):
    g = np.append(np.arange(100) // 20, np.arange(5, 105))
    return {"g": g, "t": np.arange(200) % 4, "x": rng.normal(size=200), "y": rng.normal(size=200)}


def few_groups(rng):
    g = np.repeat(np.arange(6), [4, 6, 8, 8, 10, 12])
    return {"g": g, "arm": g % 2, "y": rng.normal(size=6)[g] + rng.normal(size=len(g))}


def lopsided_weights(rng):
    x, y, logs = rng.normal(size=(3, 300))
    return {"x": x, "y": y, "w": np.exp(2 * logs)}


BY_G, TWO_WAY = {"noise": bl.Sandwich("g")}, {"noise": bl.Sandwich(["g", "t"])}
TWO_OF_30 = partial(panel, firms=30, years=250, treated=2)
# The rows, the formula, the coefficient, and the options of `mle`.
CASES = {
    "2 treated of 30, 250 periods": (TWO_OF_30, "y ~ law | g + t", "law", BY_G),
    "The same, with 5 times the noise in those 2": (
        partial(TWO_OF_30, treated_sd=5), "y ~ law | g + t", "law", BY_G),
    "6 treated of 30, 1,000 periods": (
        partial(panel, firms=30, years=1000, treated=6), "y ~ law | g + t", "law", BY_G),
    "Year dummies, by firm and year": (
        partial(panel, firms=30, years=10, treated=0), "y ~ x + C(t)", "x", TWO_WAY),
    "One cluster of 1,000 rows and 15 of 5": (one_huge, "y ~ x", "x", BY_G),
    "The same, with no shared noise": (partial(one_huge, shared_sd=0), "y ~ x", "x", BY_G),
    "The same, with 8% shared": (partial(one_huge, shared_sd=0.3), "y ~ x", "x", BY_G),
    "The same, and half are treated": (partial(one_huge, shared_sd=0.3), "y ~ arm", "arm", BY_G),
    "One cluster of 1,000 rows and 200 of 5": (partial(one_huge, small=200), "y ~ x", "x", BY_G),
    "5 clusters and 100 singletons, HC1": (
        singletons, "y ~ x | g", "x", {"noise": bl.Sandwich("g", "HC1")}),
    "300 rows, with log weights of sd 2": (
        lopsided_weights, "y ~ x", "x", {"noise": bl.Sandwich(), "weights": "w"}),
    "6 pooled groups, REML": (few_groups, "y ~ arm + (1 | g)", "arm", {"reml": True}),
    "6 pooled groups, ML": (few_groups, "y ~ arm + (1 | g)", "arm", {}),
}  # fmt: skip


def coverage(case, repeats):
    rows, formula, name, options = CASES[case]
    rng = np.random.default_rng(0)
    fits = (bl.mle(formula, rows(rng), **options) for _ in range(repeats))
    return np.mean([fit.table().p[name] > 0.05 for fit in fits])


def run(scale=1.0):
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", bl.BayeslinWarning)  # fits that warn are counted too
        found = ([case, f"{coverage(case, round(500 * scale)):.1%}"] for case in CASES)
        print_table("Few degrees of freedom", ["design", "coverage"], found)


if __name__ == "__main__":
    main(run, __spec__, __doc__)
