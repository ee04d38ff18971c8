"""A censored response, beside survival's survreg. That times itself, once it has read the rows."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import bayeslin as bl
from benchmarks.speed._timing import duration, print_table, regression, seconds, shape, verdict

SHARE = 0.4  # of the rows that are censored


def compared(n, d, path):
    X, y = regression(n, d)
    data = pd.DataFrame(X).add_prefix("x")
    formula = f"y ~ {' + '.join(data)}"
    data["y"] = np.maximum(y - np.quantile(y, SHARE), 0)
    noise = bl.Censored(lower=0)
    ours = seconds(lambda: bl.mle(formula, data, noise=noise).table())
    posterior = seconds(lambda: bl.fit(formula, data, noise=noise).table())
    row = [shape(n, d), duration(ours), duration(posterior)]
    if not shutil.which("Rscript"):
        return [*row, "not installed", "", ""]
    data.to_csv(path, index=False)
    command = ["Rscript", Path(__file__).with_name("_censored.R"), formula, path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    theirs, slope = map(float, done.stdout.split()[-2:])
    estimate = bl.mle(formula, data, noise=noise)
    gap = abs(estimate.coef[1] - slope) / estimate.stderr[1]
    return [
        *row,
        duration(theirs),
        f"{ours / theirs:.2f}×, {verdict(ours / theirs, 1)}",
        f"{gap:.0e} se",
    ]


def run(scale):
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            f"A response with {SHARE:.0%} of its rows censored",
            ["rows × columns", "`mle`", "`fit`", "`survreg`", "`mle` over it", "gap in a slope"],
            (compared(round(50_000 * scale), d, Path(folder) / "rows.csv") for d in (3, 7, 20)),
        )
