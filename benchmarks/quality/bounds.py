"""How often 95% intervals cover, where priors have bounds."""

import warnings

import numpy as np

import bayeslin as bl
from benchmarks.quality._command import main
from benchmarks.speed._timing import print_table

ROWS, NEW_ROWS, GROUPS, COLUMNS = 120, 40, 12, 5
PRIOR_SD = 0.4  # about 1.5 standard errors of a slope, so that the bounds matter
HALF_NORMAL, FLAT = bl.Normal(0, PRIOR_SD, lower=0), bl.Flat(lower=0)

CASES = {  # the prior; the true slopes, if they are not drawn from the half-normal; and the noise
    "from the prior": (HALF_NORMAL, None, "normal"),
    "from the prior, with groups": (HALF_NORMAL, None, "groups"),
    "from the prior, with StudentT": (HALF_NORMAL, None, "student"),
    "flat, slopes from the half-normal": (FLAT, None, "normal"),
    "flat, and the noise is skewed": (FLAT, None, "skewed"),
    "flat, slopes 1 to 4 errors inside": (FLAT, [0.25, 0.4, 0.6, 0.8, 1.0], "normal"),
}


def covered(ends, truth):
    return np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1]))


def repeat(seed, prior, slopes, kind):
    """Every pair of columns is correlated 0.9."""
    rng, n = np.random.default_rng(seed), ROWS + NEW_ROWS
    if slopes is None:
        slopes = PRIOR_SD * np.abs(rng.normal(size=COLUMNS))
    X = np.sqrt(0.1) * rng.normal(size=(n, COLUMNS)) + np.sqrt(0.9) * rng.normal(size=(n, 1))
    g = np.arange(n) % GROUPS
    noises = {
        "normal": rng.normal(size=n),
        "groups": rng.normal(size=n) + rng.normal(size=GROUPS)[g],
        "student": rng.standard_t(4, n),
        "skewed": rng.exponential(size=n) - 1,
    }
    data = {f"x{j}": column for j, column in enumerate(X.T)}
    formula = f"y ~ {' + '.join(data)}" + (" + (1 | g)" if kind == "groups" else "")
    data |= {"g": g, "y": X @ slopes + noises[kind]}
    old = {name: column[:ROWS] for name, column in data.items()}
    new = {name: column[ROWS:] for name, column in data.items()}
    noise = bl.StudentT() if kind == "student" else None
    with warnings.catch_warnings(action="ignore", category=bl.BayeslinWarning):
        fit = bl.fit(formula, old, prior=prior, noise=noise, draws=800, chains=1, seed=seed)
        rows = covered(fit.predictive(new).interval(), new["y"])
    total = fit.contrast(np.append(0, np.ones(COLUMNS))).interval()
    return covered(fit.interval()[1:], slopes), covered(total, np.sum(slopes)), rows


def run(scale=1.0):
    def rows():
        for name, case in CASES.items():
            found = [repeat(seed, *case) for seed in range(max(2, round(400 * scale)))]
            yield [name, *(f"{share:.1%}" for share in np.mean(found, axis=0))]

    print_table("Bounds", ["case", "slopes", "their sum", "new rows"], rows())


if __name__ == "__main__":
    main(run, __spec__, __doc__)
