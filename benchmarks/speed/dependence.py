"""Dependent noise: a fit and its table, beside R's peers; and memory as a cluster grows."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

import bayeslin as bl
from benchmarks.speed._timing import duration, megabytes, peak_bytes, print_table, seconds
from benchmarks.speed.groups import FIXED, peer, rows


def cases(n):
    """The rows, the noise, the peer, and the lead that is wanted over it."""
    data = rows(n, n // 50)
    yield data, bl.Sandwich("g", "HC1"), "fixest", 1
    yield rows(n // 20, n // 1000), bl.Sandwich("g"), "estimatr", 3
    for noise in bl.Sandwich("g"), bl.Sandwich(["g", "h"]), bl.Sandwich():
        yield data, noise, None, None


def compared(data, noise, other, target, path):
    ours = seconds(lambda: bl.fit(FIXED, data, noise=noise).table())
    plain = seconds(lambda: bl.fit(FIXED, data).table(), 1)
    own = [f"`{noise!r}`", f"{len(data):,}", duration(ours), f"{ours / plain:.1f}"]
    if other is None:
        return [*own, *[""] * 5]
    pyarrow.csv.write_csv(pa.Table.from_pandas(data, preserve_index=False), path)
    if (found := peer(other, FIXED, path, "_dependence.R")) is None:
        return [*own, other, "not installed", "", "", ""]
    lead, gap = found[0] / ours, abs(found[1] / bl.fit(FIXED, data, noise=noise).sd[1] - 1)
    verdict = f"≥ {target:g}×: {'met' if lead >= target else '**missed**'}"
    return [*own, other, duration(found[0]), f"{lead:.2f}×", verdict, f"{gap:.0e}"]


def memory(n):
    data = rows(n, 100)
    lopsided = data.assign(g=data.g.where(data.index < 1000, 0))
    for own in data, lopsided:
        fits = (
            lambda kind=kind, own=own: bl.mle(FIXED, own, noise=bl.Sandwich("g", kind))
            for kind in ("HC1", "HC2")
        )
        yield [f"{own.g.value_counts().max():,}", *(megabytes(peak_bytes(fit)) for fit in fits)]


def series(n):
    data = rows(n, 1).assign(t=range(n))
    many = data.assign(g=data.t // 50, t=data.t % 50)
    for own, terms, noise, target in (
        (data, "", bl.AR1("t"), 6),
        (many, "", bl.AR1("t", "g"), 6),
        (many, " | g", bl.AR1("t", "g"), None),
        (many, " + (1 | g)", bl.AR1("t", "g"), None),
    ):
        fit = partial(table, FIXED + terms, own, noise)
        ours, plain = seconds(fit), seconds(partial(table, FIXED, own, None))
        verdict = (
            f"≤ {target}: {'met' if ours <= target * plain else '**missed**'}" if target else ""
        )
        shown = terms.replace("|", "\\|").strip()
        yield [
            f"`{noise!r}`",
            shown and f"`{shown}`",
            duration(ours),
            f"{ours / plain:.1f}",
            verdict,
        ]


def table(formula, data, noise):
    return bl.fit(formula, data, noise=noise).table()


def run(scale):
    n = round(1_000_000 * scale)
    with tempfile.TemporaryDirectory() as name:
        header = ["noise", "rows", "bayeslin", "in plain fits", "peer", "its time", "lead"]
        found = (compared(*case, Path(name, "rows.csv")) for case in cases(n))
        title = "Dependent noise, with 10 columns and 50 rows in a cluster"
        print_table(title, [*header, "target", "relative gap in an se"], found)
    header = ["noise", "group term", "bayeslin", "in plain fits", "target"]
    print_table(f"{n:,} rows in one series, or in series of 50", header, series(n))
    header = ["rows in the largest cluster", "HC1", "HC2"]
    with warnings.catch_warnings(action="ignore", category=bl.BayeslinWarning):  # of the large one
        print_table(f"Extra memory for {n:,} rows in 100 clusters", header, memory(n))
