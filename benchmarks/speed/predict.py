"""95% prediction intervals under `Shrink`, beside BayesianRidge's mean and sd."""

from sklearn.linear_model import BayesianRidge

import bayeslin as bl
from benchmarks.speed._timing import (
    duration,
    in_turns,
    megabytes,
    peak_bytes,
    print_table,
    regression,
    seconds,
    shape,
    verdict,
)

COLUMNS = 20

# Training rows, and the most time allowed in multiples of BayesianRidge's. After few rows the
# predictive law is far from one Student-t, so its quantiles need root-finding.
TRAINING = [(100_000, 10), (30, 5)]


def measure(n, target, new):
    X, y = regression(n, COLUMNS)
    posterior, rival = bl.fit(X, y, prior=bl.Shrink()), BayesianRidge().fit(X, y)
    calls = (
        lambda: posterior.predictive(new).interval(),
        lambda: rival.predict(new, return_std=True),
    )
    ours, theirs = in_turns(*calls)
    return [
        f"{n:,}",
        duration(ours),
        duration(theirs),
        f"{ours / theirs:.1f}×",
        verdict(ours / theirs, target),
        *(megabytes(peak_bytes(call)) for call in calls),
    ]


def run(scale):
    new, _ = regression(round(1_000_000 * scale), COLUMNS, seed=1)
    print_table(
        f"Prediction intervals for {shape(*new.shape)} ({megabytes(new.nbytes)})",
        [
            "training rows",
            "bayeslin",
            "BayesianRidge",
            "ratio",
            "target",
            "bayeslin's peak memory",
            "BayesianRidge's",
        ],
        (measure(n, target, new) for n, target in TRAINING),
    )
    sampled, some = bl.fit(*regression(300, COLUMNS), prior=bl.Horseshoe()), new[:10_000]
    each = seconds(lambda: sampled.predictive(some).interval()) / len(some) * 1e6
    row = [f"{each:.0f} µs", verdict(each, 30, " µs")]
    print_table("Intervals from 4,000 draws", ["for each row", "target"], [row])
