"""Four smooths and their table, beside mgcv's fastest fit."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import bayeslin as bl
from benchmarks.quality.smooths import CURVES
from benchmarks.speed._timing import duration, print_table, seconds
from benchmarks.speed.groups import peer

FORMULA = "y ~ s(a) + s(b) + s(c) + s(d)"


def compared(n, target):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(size=(n, 4)), columns=list("abcd"))
    data["y"] = sum(f(data[name]) for f, name in zip(CURVES.values(), "abc", strict=False))
    data["y"] += 2 * rng.normal(size=n)
    ours = seconds(lambda: bl.fit(FORMULA, data).table())
    with tempfile.TemporaryDirectory() as folder:
        pyarrow.csv.write_csv(pa.Table.from_pandas(data), path := Path(folder, "rows.csv"))
        if (found := peer("mgcv", FORMULA, path)) is None:
            return [f"{n:,}", duration(ours), "not installed", "", ""]
    lead = found[0] / ours
    verdict = f"≥ {target}×: {'met' if lead >= target else '**missed**'}" if target else ""
    return [f"{n:,}", duration(ours), duration(found[0]), f"{lead:.2f}×", verdict]


def run(scale):
    rows = (compared(n, target) for n, target in ((round(1_000_000 * scale), 3), (1_000, None)))
    print_table(
        "Four smooths", ["rows", "bayeslin", "`bam(discrete=TRUE)`", "lead", "target"], rows
    )
