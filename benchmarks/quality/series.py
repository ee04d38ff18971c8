"""Coverage of 95% intervals when the noise is autocorrelated: for a trend, and for forecasts."""

import warnings

import numpy as np
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

import bayeslin as bl
from benchmarks.quality._command import main
from benchmarks.quality.groups import holds
from benchmarks.speed._timing import print_table

AHEAD = np.array([1, 5, 10])
# The number of series, the rows of each, the group term, and rho.
SINGLE = [(1, n, "", rho) for n in (30, 100) for rho in (0, 0.3, 0.6, 0.9)]
PANELS = [(20, 10, term, 0.7) for term in ("| g", "+ (1 | g)")]


def simulation(size, n, term, rho, repeats):
    """The trend's coverage without AR1 and with it, and that of forecasts."""
    rng, found = np.random.default_rng([size, n, round(10 * rho)]), []
    g, t = np.indices((size, n + AHEAD[-1]))
    for _ in range(repeats):
        steps = rng.normal(size=t.shape)
        steps[:, 0] /= np.sqrt(1 - rho**2)
        y = 0.1 * t + rng.normal(size=(size, 1)) + lfilter([1], [1, -rho], steps)
        old, new = (
            {"y": y[:, own].ravel(), "g": g[:, own].ravel(), "t": t[:, own].ravel()}
            for own in (slice(n), n - 1 + AHEAD)
        )
        plain, fit = (bl.fit(f"y ~ t {term}", old, noise=own) for own in (None, bl.AR1("t", "g")))
        ends, later = fit.predictive(new).interval().reshape(size, -1, 2), y[:, n - 1 + AHEAD]
        trends = (holds(model.interval()[-1], 0.1) for model in (plain, fit))
        found.append([*trends, *(holds(ends[:, j], later[:, j]) for j in range(len(AHEAD)))])
    return np.mean(found, axis=0)


def judged(share, low, high):
    return f"{share:.1%}" if low <= round(share, 3) <= high else f"**{share:.1%}**"


def run(scale=1.0):
    def rows():
        for size, n, term, rho in SINGLE + PANELS:
            repeats = round(scale * (500 if term else 2000))
            plain, trend, *forecasts = simulation(size, n, term, rho, repeats)
            formula = f"`{f'y ~ t {term}'.strip()}`".replace("|", "\\|")
            shares = judged(trend, 0.93, 0.98), *(judged(v, 0.92, 0.97) for v in forecasts)
            yield [formula, f"{size} × {n}", str(rho), f"{plain:.1%}", *shares]

    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("error", bl.BayeslinWarning)
        header = ["formula", "series × rows", "rho", "trend, without AR1", "trend"]
        print_table("Autocorrelation", header + [f"{k} ahead" for k in AHEAD], rows())


if __name__ == "__main__":
    main(run, __spec__, __doc__)
