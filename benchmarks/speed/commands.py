"""Whole commands on a CSV file, beside Polars only reading it, or writing it too."""

import sys
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.speed._timing import duration, megabytes, print_table, regression, verdict
from benchmarks.speed.startup import best_times

READ = "import sys, polars; table = polars.read_csv(sys.argv[1])"


def write(folder, n):
    X, y = regression(n, 10)
    pl.DataFrame({"y": y, **{f"x{j}": X[:, j] for j in range(10)}}).write_csv(
        folder / "rows.csv", float_precision=2
    )
    header, rows = (folder / "rows.csv").read_bytes().split(b"\n", 1)
    with (folder / "long.csv").open("wb") as file:
        file.writelines([header + b"\n", *[rows] * 10])


def run(scale):
    n, ours = round(2_000_000 * scale), [sys.executable, "-m", "bayeslin"]
    with tempfile.TemporaryDirectory() as name:
        write(folder := Path(name), n)
        rows, long, model, out = (folder / f for f in ("rows.csv", "long.csv", "m.npz", "out.csv"))
        copying = [sys.executable, "-c", f"{READ}; table.write_csv(sys.argv[2])", rows, out]
        cases = [
            (
                "`fit`",
                [*ours, "fit", "y ~ .", rows, "-o", model],
                [sys.executable, "-c", READ, rows],
                2,
                7,
            ),
            (
                "`fit`, 10× the rows",
                [*ours, "fit", "y ~ .", long],
                [sys.executable, "-c", READ, long],
                1.5,
                2,
            ),
            ("`predict` to CSV", [*ours, "predict", model, rows, "-o", out], copying, 2.5, 3),
        ]
        found = (
            (label, *best_times(pair, rounds), target) for label, *pair, target, rounds in cases
        )
        print_table(
            f"{n:,} × 11 as CSV ({megabytes(rows.stat().st_size)})",
            ["command", "bayeslin", "Polars", "ratio", "target"],
            (
                [label, duration(a), duration(b), f"{a / b:.2f}×", verdict(a / b, most)]
                for label, a, b, most in found
            ),
        )
