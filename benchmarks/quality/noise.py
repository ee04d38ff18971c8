"""How often a slope's 95% interval covers, under a model of the noise and with no groups."""

import numpy as np

import bayeslin as bl
from benchmarks.quality._command import main
from benchmarks.speed._timing import print_table


def uneven_spread(rng):
    x = rng.normal(size=200)
    return {"x": x, "y": rng.normal(size=200) * np.exp(0.6 * x)}, bl.Gaussian("~ x")


def small_group(rng):
    return {"x": ["a"] * 50 + ["b"] * 4, "y": rng.normal(size=54)}, bl.Gaussian("~ x")


def gross_outliers(rng):
    x, y = rng.normal(size=(2, 200))
    y[:20] += rng.uniform(20, 100, 20)
    return {"x": x, "y": y}, bl.StudentT()


def close_times(rng):
    x, y = rng.normal(size=(2, 60))
    return {"t": np.append(np.arange(59.0), 30.0001), "x": x, "y": y}, bl.AR1("t")


CASES = {  # the true slope is always 0
    "A spread that grows with the column": uneven_spread,
    "A group of 4 rows beside one of 50": small_group,
    "A tenth of gross outliers": gross_outliers,
    "Two times that nearly coincide": close_times,
}


def covers(case, seed):
    data, noise = case(np.random.default_rng(seed))
    lower, upper = bl.fit("y ~ x", data, noise=noise).interval()[1]
    return lower < 0 < upper


def run(scale=1.0):
    seeds = range(max(2, round(600 * scale)))
    rows = (
        [name, f"{np.mean([covers(case, seed) for seed in seeds]):.1%}"]
        for name, case in CASES.items()
    )
    print_table("Models of the noise", ["case", "the slope"], rows)


if __name__ == "__main__":
    main(run, __spec__, __doc__)
