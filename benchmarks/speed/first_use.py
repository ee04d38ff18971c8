"""A whole process after an install, which compiles its loops, beside a later one."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed._timing import duration, print_table, verdict

DATA = Path(__file__).resolve().parents[2] / "examples" / "data" / "visits.csv"
FORMULA = "pressure ~ week * arm"
TRIES = 3
FITS = {
    "Plain": [FORMULA],
    "Groups": [f"{FORMULA} + (1 | patient)"],
    "A curve": ["pressure ~ s(week) + arm"],
    "Clusters": [FORMULA, "--cluster", "patient"],
    "AR1": [FORMULA, "--noise", "ar1", "--time", "week", "--by", "patient"],
    "Heavy tails": [FORMULA, "--noise", "student-t"],
    "Lasso": [FORMULA, "--method", "lasso"],
    "Horseshoe": [FORMULA, "--prior", "horseshoe"],
    "Spike and slab": [FORMULA, "--prior", "spike-and-slab"],
}


def first_and_later(formula, *options):
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "bayeslin", "fit", formula, DATA, *options]
        settings = os.environ | {"NUMBA_CACHE_DIR": cache}
        for _ in range(2):
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True, env=settings)
            yield time.perf_counter() - start


def row(name):
    tries = [list(first_and_later(*FITS[name])) for _ in range(TRIES)]
    first, later = map(min, zip(*tries, strict=True))
    ratio = first / later
    return [name, duration(first), duration(later), f"{ratio:.1f}×", verdict(ratio, 3)]


def run(scale):
    print_table("The `fit` command", ["fit", "first", "later", "ratio", "target"], map(row, FITS))
