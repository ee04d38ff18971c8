"""`mend` on few rows and on many; and what speaking up adds to a grouped fit."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import bayeslin as bl
from bayeslin._fit.pipeline import solve
from bayeslin._fit.reading import Data, gather
from bayeslin._fit.recipe import Recipe
from benchmarks.speed import combined, groups
from benchmarks.speed._timing import duration, in_turns, megabytes, print_table, seconds, verdict
from benchmarks.speed.files import process


def table(name, n):
    """The noise's own kind is left for `mend` to find, as are the groups and their slopes."""
    return combined.rows(name, n // combined.VISITS)


def few_rows():
    for name in combined.NOISES:
        data = table(name, 1000)
        mend = partial(bl.mend, bl.fit(combined.FIXED, data), data)
        n_steps, time = len(mend().steps), seconds(mend)
        yield [name, str(n_steps), duration(time), verdict(time, 3, " s")]


def many_rows(n):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        for name in combined.NOISES:
            table(name, n).to_parquet(path)
            time, peak = process("-m", "bayeslin", "fit", combined.FIXED, path, "--mend")
            targets = verdict(time, 60, " s"), verdict(peak / 1e9, 1.5, " GB")
            yield [name, duration(time), megabytes(peak), *targets]


def silently(formula, data):
    """The same fit, with no sample of the groups."""
    read = gather(Data(formula, data))
    return bl.Posterior(solve(Recipe("bayes"), read.stats, read.rows))


def speaking_up(n):
    formula = f"{groups.FIXED} + (1 | g)"
    for n_groups in n // 10, n // 1000:
        data = groups.rows(n, n_groups)
        np.testing.assert_allclose(bl.fit(formula, data).sd, silently(formula, data).sd)
        calls = (partial(verb, formula, data) for verb in (bl.fit, silently))
        speaking, silent = in_turns(*calls)
        share = 100 * (speaking / silent - 1)
        yield [f"{n_groups:,}", duration(silent), f"{share:.0f}%", verdict(share, 15, "%")]


def run(scale):
    n = round(1_000_000 * scale)
    with warnings.catch_warnings(action="ignore", category=bl.BayeslinWarning):
        print_table("`mend` on 1,000 rows", ["noise", "steps", "time", "target"], few_rows())
    header = ["noise", "time", "peak memory", "target", ""]
    print_table(f"`fit --mend` on {n:,} rows, as a whole process", header, many_rows(n))
    header = ["groups", "the fit alone", "added", "target"]
    print_table(f"Speaking up, on {n:,} rows", header, speaking_up(n))
