"""Effective draws under bounds, with 20 columns of which every pair is correlated 0.9."""

from functools import partial

import numpy as np

import bayeslin as bl
from benchmarks.speed._timing import duration, print_table, seconds

ROWS, COLUMNS = 1000, 20
SLOPES = {
    "all inside": np.ones(COLUMNS),
    "all on the bound": np.zeros(COLUMNS),
    "half on the bound": np.repeat([1.0, 0], COLUMNS // 2),
    "half far beyond": np.repeat([2.0, -1], COLUMNS // 2),
}


def run(scale):
    rng = np.random.default_rng(0)
    X = np.sqrt(0.1) * rng.normal(size=(ROWS, COLUMNS)) + np.sqrt(0.9) * rng.normal(size=(ROWS, 1))

    def rows():
        for name, slopes in SLOPES.items():
            fit = partial(bl.fit, X, X @ slopes + rng.normal(size=ROWS), prior=bl.Flat(lower=0))
            least = fit().table()["ess"].min()
            time = seconds(fit, budget=3 * scale)
            verdict = "met" if least >= 400 and time <= 2 else "**missed**"
            yield [name, duration(time), f"{least:,.0f}", f"≥ 400 in 2 s: {verdict}"]

    header = ["true slopes", "time", "least effective draws", "target"]
    print_table(f"Flat(lower=0) on {COLUMNS} correlated columns", header, rows())
