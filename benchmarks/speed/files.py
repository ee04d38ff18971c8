"""The whole `fit` command on large files, beside pandas with statsmodels."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.speed._timing import duration, megabytes, print_table, regression

FORMULA = "y ~ " + " + ".join(f"x{j}" for j in range(20)) + " + group"
THEIRS = """
import sys, pandas, statsmodels.formula.api as smf
smf.ols(sys.argv[1], pandas.read_csv(sys.argv[2])).fit().summary()
"""
# A small process in between, since a child's peak memory starts at its parent's.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
unit = 1 if sys.platform == "darwin" else 1024
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * unit)
"""


def process(*arguments, repeats=1):
    """The best time and the peak memory of `python arguments`."""
    results = []
    for _ in range(repeats):
        start = time.perf_counter()
        command = [sys.executable, "-S", "-c", MEASURE, sys.executable, *map(str, arguments)]
        peak = int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        results.append((time.perf_counter() - start, peak))
    return min(results)


def write(folder, n):
    X, y = regression(n, 20)
    group = np.random.default_rng(0).integers(10, size=n)
    columns = {"y": (y + group).round(6), **{f"x{j}": X[:, j].round(6) for j in range(20)}}
    table = pa.table(columns | {"group": pa.array([f"g{i}" for i in range(10)]).take(group)})
    pyarrow.csv.write_csv(
        table, folder / "rows.csv", pyarrow.csv.WriteOptions(quoting_style="none")
    )
    pyarrow.parquet.write_table(table, folder / "rows.parquet")
    text = (folder / "rows.csv").read_bytes()
    with (folder / "long.csv").open("wb") as file:
        file.write(text)
        for _ in range(9):
            file.write(memoryview(text)[text.index(b"\n") + 1 :])


def run(scale):
    n = round(1_000_000 * scale)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write(folder, n)
        size, model = (folder / "rows.csv").stat().st_size, folder / "model.npz"
        fit = "-m", "bayeslin", "fit", FORMULA
        theirs = process("-c", THEIRS, FORMULA, folder / "rows.csv")
        csv = process(*fit, folder / "rows.csv", "-o", model, repeats=3)
        parquet = process(*fit, folder / "rows.parquet", repeats=3)
        long = process(*fit, folder / "long.csv")
        predict = process("-m", "bayeslin", "predict", model, folder / "rows.csv")

    def row(name, result, ratio="", target="", is_met=True):
        return [
            name,
            duration(result[0]),
            megabytes(result[1]),
            ratio,
            target and f"{target}: {'met' if is_met else '**missed**'}",
        ]

    lead, growth = theirs[0] / csv[0], (long[0] / csv[0], long[1] / csv[1])
    print_table(
        f"Whole process, {n:,} rows of 20 numbers and a category ({megabytes(size)} as CSV)",
        ["", "time", "peak memory", "ratio", "target"],
        [
            row("pandas and statsmodels, CSV", theirs),
            row(
                "`fit`, CSV",
                csv,
                f"{lead:.1f}× faster",
                "≥ 3×, under 600 MB",
                lead >= 3 and csv[1] < 6e8,
            ),
            row(
                "`fit`, Parquet",
                parquet,
                f"{theirs[0] / parquet[0]:.1f}× faster",
                "faster than CSV",
                parquet < csv,
            ),
            row(
                "`fit`, CSV of 10× the rows",
                long,
                "{:.1f}× the time, {:.2f}× the memory".format(*growth),
                "≤ 10×, ≤ 1.2×",
                growth[0] <= 10 and growth[1] <= 1.2,
            ),
            row("`predict`, CSV", predict),
        ],
    )
