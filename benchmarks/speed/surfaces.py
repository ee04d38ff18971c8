"""A surface and its table, beside mgcv's fastest fit."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import bayeslin as bl
from benchmarks.quality.surfaces import SURFACES
from benchmarks.speed._timing import duration, megabytes, print_table, seconds
from benchmarks.speed.files import process
from benchmarks.speed.groups import peer

MOST_BYTES = 1e9
# A whole process, which holds the table in memory as R does.
FIT = "import sys, pandas, bayeslin; bayeslin.fit(sys.argv[1], pandas.read_csv(sys.argv[2]))"


def compared(n, name, ours, theirs, is_round=False):
    """A round cloud leaves the corners empty, and so needs a slower factorisation."""
    rng = np.random.default_rng(0)
    places = rng.normal(0.5, 0.1, (n, 2)) if is_round else rng.uniform(size=(n, 2))
    data = pd.DataFrame(places, columns=["a", "b"])
    truth = SURFACES[name](data.a, data.b)
    data["y"] = truth / truth.std() + 2 * rng.normal(size=n)
    time = seconds(lambda: bl.fit(f"y ~ {ours}", data).table())
    columns = len(bl.fit(f"y ~ {ours}", data).names)
    with tempfile.TemporaryDirectory() as folder:
        pyarrow.csv.write_csv(pa.Table.from_pandas(data), path := Path(folder, "rows.csv"))
        memory = process("-c", FIT, f"y ~ {ours}", path)[1]
        found = peer("mgcv", f"y ~ {theirs}", path, "_surfaces.R")
    name = f"{name}, in a round cloud" if is_round else name
    row = [name, f"`{ours}`", str(columns), duration(time), megabytes(memory), f"`{theirs}`"]
    if found is None:
        return [*row, "not installed", "", ""]
    lead = found[0] / time
    verdict = "met" if lead > 1 and memory < MOST_BYTES else "**missed**"
    return [*row, duration(found[0]), f"{lead:.2f}×", f"faster, in 1 GB: {verdict}"]


def run(scale):
    n = round(1_000_000 * scale)
    cases = [
        ("two hills", "s(a, b)", "te(a, b)"),
        ("waves", "s(a, b)", "te(a, b, k = 13)"),
        ("waves", "s(a, b)", "te(a, b, k = 13)", True),
        ("waves", "s(a, b, k=20)", "te(a, b, k = 20)"),
    ]
    header = ["surface", "term", "columns", "bayeslin", "memory", "mgcv's term"]
    header += ["`bam(discrete=TRUE)`", "lead", "target"]
    print_table(f"A surface, on {n:,} rows", header, (compared(n, *case) for case in cases))
