"""Loading a large model and predicting one row, beside solving it again from its statistics."""

import tempfile
from pathlib import Path

import bayeslin as bl
from benchmarks.speed._timing import duration, megabytes, print_table, regression, seconds


def run(scale):
    d = round(2000 * scale)
    X, y = regression(3 * d, d)
    with tempfile.TemporaryDirectory() as folder:
        model, statistics = Path(folder, "model.npz"), Path(folder, "statistics.npz")
        bl.sufficient_stats(X, y).save(statistics)
        bl.fit(bl.load(statistics), prior=bl.Shrink()).save(model)
        again = seconds(
            lambda: bl.fit(bl.load(statistics), prior=bl.Shrink()).predictive(X[:1]).interval(), 6
        )
        ours, size = (
            seconds(lambda: bl.load(model).predictive(X[:1]).interval()),
            model.stat().st_size,
        )
    verdict = f"≥ 10×: {'met' if again >= 10 * ours else '**missed**'}"
    row = [megabytes(size), duration(ours), duration(again), f"{again / ours:.1f}×", verdict]
    print_table(
        f"Loading {d:,} columns under `Shrink`",
        ["file", "load and predict", "solving again", "lead", "target"],
        [row],
    )
