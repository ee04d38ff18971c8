"""Five true columns among many: the spike and slab, beside susieR at its defaults."""

import tempfile
from pathlib import Path

import numpy as np

import bayeslin as bl
from benchmarks.speed._timing import duration, print_table, seconds, shape
from benchmarks.speed.groups import peer

SLOPES = [1, -1, 0.8, 0.6, -0.5]


def compared(n, d, correlation, target):
    """Neighbouring columns have this correlation, except the true ones, which are far apart."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((d, n))
    for j in range(1, d):
        X[j] = correlation * X[j - 1] + np.sqrt(1 - correlation**2) * X[j]
    X = X[rng.permutation(d)].T.copy()
    y = X[:, :5] @ SLOPES + rng.standard_normal(n)

    def inclusion():
        return bl.fit(X, y, prior=bl.SpikeAndSlab()).inclusion

    least, ours = inclusion()[1:6].min(), seconds(inclusion, budget=8)
    own = [shape(n, d), f"{correlation:g}", duration(ours), f"{least:.3f}"]
    with tempfile.TemporaryDirectory() as folder:
        np.vstack([y, X.T]).tofile(path := Path(folder, "columns"))
        if (found := peer("susieR", str(n), path)) is None:
            return [*own, "not installed", "", "", ""]
    lead = found[0] / ours
    is_met = target and lead >= target and least > 0.9
    verdict = f"≥ {target}×, over 0.9: {'met' if is_met else '**missed**'}" if target else ""
    return [*own, duration(found[0]), f"{found[1]:.3f}", f"{lead:.2f}×", verdict]


def run(scale):
    d, least = max(100, round(20_000 * scale)), "least true"
    print_table(
        "Which columns matter",
        ["size", "correlation", "bayeslin", least, "susieR", least, "lead", "target"],
        (compared(300, d, *case) for case in ((0, 2), (0.8, None))),
    )
