"""Unstructured against mmrm. Each side makes a fit and its table, with Satterthwaite's df."""

import tempfile
from pathlib import Path

import bayeslin as bl
from benchmarks.quality.visits import FORMULA, NOISE, trial
from benchmarks.speed._timing import duration, print_table, seconds
from benchmarks.speed.groups import peer

PATIENTS, VISITS = 1000, 10


def compared(patients, missed, path):
    rows = trial(patients, VISITS, missed).query("seen")
    rows.to_csv(path, index=False)
    stderr = bl.mle(FORMULA, rows, noise=NOISE, reml=True).stderr[-1]
    reml = seconds(lambda: bl.mle(FORMULA, rows, noise=NOISE, reml=True).table())
    posterior = seconds(lambda: bl.fit(FORMULA, rows, noise=NOISE).table())
    cells = [f"{missed:.0%}", duration(reml), duration(posterior)]
    if (found := peer("mmrm", FORMULA, path)) is None:
        return [*cells, "not installed", "", "", ""]
    theirs, their_stderr = found
    leads = (f"{theirs / ours:.1f}×" for ours in (reml, posterior))
    return [*cells, duration(theirs), *leads, f"{abs(their_stderr / stderr - 1):.0e}"]


def run(scale):
    patients = round(PATIENTS * scale)
    header = ["missed by chance", "mle", "fit", "mmrm", "lead of mle (20×)", "of fit (5×)"]
    with tempfile.TemporaryDirectory() as folder:
        found = (compared(patients, missed, Path(folder, "rows.csv")) for missed in (0, 0.1))
        title = f"Unstructured, on {patients:,} patients at {VISITS} visits, with dropout"
        print_table(title, [*header, "gap in a standard error"], found)
