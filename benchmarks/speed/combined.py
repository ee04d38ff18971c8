"""Noise models beside group slopes: against R's peers, as the rows grow, and from Parquet.

To run only some parts: python -m benchmarks.speed.combined [PART...] [--noise NAME...]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import bayeslin as bl
from benchmarks.speed._timing import duration, machine, megabytes, print_table, seconds
from benchmarks.speed.files import process
from benchmarks.speed.groups import peer

FIXED = "y ~ t * treated + x"
FORMULA = f"{FIXED} + (1 + t | g)"
VISITS = 10
GROUPS = 5000
GROUPS_IN_FILE = 1_000_000
RHO = 0.6
NOISES = {
    "plain": None,
    "spread-ar1": [bl.Gaussian(spread="~ t"), bl.AR1("t", by="g")],
    "student": bl.StudentT(),
}
PEER_OF = {"spread-ar1": "nlme", "student": "glmmTMB"}
# The child imports only bayeslin, so that the peers' packages do not count towards its memory.
CHILD = """
import sys
from bayeslin import AR1, Gaussian, StudentT, fit
fit(sys.argv[1], sys.argv[2], noise={noise!r}).table()
"""


def rows(name, groups):
    """Ten visits of each group, with the noise that NOISES[name] describes."""
    rng = np.random.default_rng(0)
    g, t = np.indices((groups, VISITS))
    treated = g % 2
    x = rng.normal(3, 1, t.shape)
    intercept = rng.normal(1, 1, (groups, 1))
    slope = rng.normal(0.5, 0.2, (groups, 1)) + 0.2 * treated

    noise = rng.standard_t(4, t.shape) if name == "student" else rng.normal(size=t.shape)
    if name == "spread-ar1":
        noise[:, 0] /= np.sqrt(1 - RHO**2)
        noise = 0.5 * np.exp(0.1 * t) * lfilter([1], [1, -RHO], noise)

    y = intercept + slope * t + 0.3 * x + noise
    columns = {"y": y, "t": t, "treated": treated, "x": x, "g": g}
    return pd.DataFrame({column: values.ravel() for column, values in columns.items()})


def fit_seconds(name, data):
    """The best time of a fit and its table. A small fit goes first, to compile the loops."""
    bl.fit(FORMULA, data[: 100 * VISITS], noise=NOISES[name]).table()
    return seconds(lambda: bl.fit(FORMULA, data, noise=NOISES[name]).table())


def compared(name, groups, path):
    data = rows(name, groups)
    ours = fit_seconds(name, data)
    plain = fit_seconds("plain", data)
    cells = [name, duration(ours), f"{ours / plain:.1f}", PEER_OF[name]]

    data.to_csv(path, index=False)
    if (found := peer(PEER_OF[name], FIXED, path)) is None:
        return [*cells, "not installed", "", ""]
    theirs, their_slope = found
    slope = bl.fit(FORMULA, data, noise=NOISES[name]).table().loc["t"]
    gap = abs(their_slope - slope["mean"]) / slope["sd"]
    return [*cells, duration(theirs), f"{theirs / ours:.2f}×", f"{gap:.3f} sd"]


def peers(names, scale):
    groups = round(GROUPS * scale)
    title = f"Combined noise, on {groups * VISITS:,} rows in {groups:,} groups with slopes"
    header = ["noise", "bayeslin", "in plain grouped fits", "peer", "its time", "lead"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.csv")
        found = (compared(name, groups, path) for name in names if name in PEER_OF)
        print_table(title, [*header, "gap in the slope"], found)


def growth(names, scale):
    groups = round(GROUPS * scale)

    def row(name):
        few = fit_seconds(name, rows(name, groups))
        many = fit_seconds(name, rows(name, 10 * groups))
        return [name, duration(few), duration(many), f"{many / few:.1f}×"]

    header = ["noise", f"{groups * VISITS:,} rows", f"{10 * groups * VISITS:,} rows", "ratio"]
    print_table("Ten times the rows, in ten times the groups", header, map(row, names))


def parquet(names, scale):
    groups = round(GROUPS_IN_FILE * scale)

    def measured(name, groups, path):
        rows(name, groups).to_parquet(path)
        return process("-c", CHILD.format(noise=NOISES[name]), FORMULA, path)

    def row(name, path):
        # A small file goes first, so that compiling the loops is not counted.
        measured(name, 100, path)
        time, peak = measured(name, groups, path)
        return [name, duration(time), megabytes(peak)]

    title = f"Whole process, on {groups * VISITS:,} rows in {groups:,} groups, from Parquet"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        print_table(title, ["noise", "time", "peak memory"], (row(name, path) for name in names))


PARTS = {"peers": peers, "growth": growth, "parquet": parquet}


def run(scale):
    for part in PARTS.values():
        part(NOISES, scale)


def main():
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}")
    parser.add_argument("--noise", nargs="+", choices=NOISES, default=NOISES, help="default: all")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows")
    args = parser.parse_args()
    if unknown := [name for name in args.parts if name not in PARTS]:
        parser.error(f"no part {unknown[0]!r}; choose from {', '.join(PARTS)}")

    print(machine())
    for name in args.parts or PARTS:
        PARTS[name](args.noise, args.scale)


if __name__ == "__main__":
    main()
