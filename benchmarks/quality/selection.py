"""How often the spike and slab's 95% intervals cover, and whether its choices are right."""

import warnings

import numpy as np

import bayeslin as bl
from benchmarks.quality._command import main
from benchmarks.speed._timing import print_table

CASES = {  # rows, columns, the correlation of every pair, and the slopes that are not zero
    "from the prior": (100, 20, 0.9, None),
    "clear": (100, 20, 0.0, [1, -1, 0.8, 0.6]),
    "correlated": (100, 20, 0.9, [1, -1, 0.8, 0.6]),
    "faint": (100, 20, 0.0, [1, 0.3, -0.2, 0.15]),
    "wide": (100, 500, 0.3, [1, -1, 0.8, 0.6]),
}


def covered(ends, truth):
    return (ends[:, 0] <= truth) & (truth <= ends[:, 1])


def repeat(seed, n, d, correlation, slopes):
    rng = np.random.default_rng(seed)
    if slopes is None:
        slopes = rng.standard_cauchy() * rng.normal(size=rng.binomial(d, rng.beta(1, d / 5 - 1)))
    k = len(slopes)
    X = rng.normal(size=(n + 50, d)) * np.sqrt(1 - correlation)
    X += rng.normal(size=(n + 50, 1)) * np.sqrt(correlation)
    mean = X[:, :k] @ slopes
    y = mean + rng.normal(size=len(X))
    with warnings.catch_warnings(action="ignore", category=bl.BayeslinWarning):
        fit = bl.fit(X[:n], y[:n], prior=bl.SpikeAndSlab(), draws=500, chains=2, seed=seed)
    own = covered(fit.interval()[1:], np.append(slopes, np.zeros(d - k)))
    means = covered(fit.predictive(X[n:], include_noise=False).interval(), mean[n:])
    rows = covered(fit.predictive(X[n:]).interval(), y[n:])
    is_chosen = fit.inclusion[1:] > 0.5
    parts = own[:k], own[k:], means, rows, is_chosen[:k]
    return [*(part.mean() if len(part) else np.nan for part in parts), is_chosen[k:].any()]


def run(scale=1.0):
    def rows():
        for name, case in CASES.items():
            found = [repeat(seed, *case) for seed in range(max(2, round(100 * scale)))]
            yield [name, *(f"{share:.1%}" for share in np.nanmean(found, axis=0))]

    covers = ["true slopes", "zero slopes", "new means", "new rows"]
    print_table("Which columns matter", ["case", *covers, "true chosen", "any false"], rows())


if __name__ == "__main__":
    main(run, __spec__, __doc__)
