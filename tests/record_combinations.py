"""Record the exact posterior of every combination of terms, noise and prior.

    PYTHONPATH=. python tests/record_combinations.py [CELL ...]

A cell is named as in `slopes-ar1-horseshoe`, and may have wildcards. The default is all of them.
"""

import json
import sys
from dataclasses import asdict, replace
from fnmatch import fnmatch

import numpy as np
from threadpoolctl import threadpool_limits

import exact_model as exact
from benchmarks.quality import _cells as cells

ERROR = 0.015  # The greatest Monte Carlo error of a mean or an sd, in posterior sds.


def model_of(cell):
    table = cells.rows_of(cell)
    X = table[list(cells.SLOPES)].to_numpy()
    y, w, g, t = (table[name].to_numpy() for name in "ywgt")
    slopes = {
        "flat": exact.Flat(X),
        "normal": exact.Normal(X, cells.NORMAL_SD),
        "shrink": exact.Shrink(X),
        "laplace": exact.Laplace(X, cells.LAPLACE_SCALE),
        "horseshoe": exact.Horseshoe(X),
        "spike": exact.SpikeAndSlab(X),
    }[cell.prior]
    noise = {
        "normal": exact.Noise(),
        "student": exact.StudentT(),
        "spread": exact.Spread(t, "t"),
        "ar1": exact.AR1(g),
        "sandwich": exact.Noise(),
    }[cell.noise]
    if cell.terms == "absorbed":
        return exact.Model(y, [slopes, exact.Flat(exact.indicators(g))], noise, list(cells.SLOPES))
    others = {
        "plain": [],
        "curve": [exact.Flat((w - w.mean())[:, None]), exact.Bends(w, cells.CURVE_K)],
        "intercepts": [exact.Intercepts(g, "g")],
        "slopes": [exact.InterceptsAndSlopes(g, "g", X[:, 0])],
    }[cell.terms]
    intercept = exact.Flat(np.ones((len(y), 1)))
    return exact.Model(y, [intercept, slopes, *others], noise, ["Intercept", *cells.SLOPES])


def answers(cell, error=ERROR, seed=0):
    """Name → `Estimate`.

    Under a sandwich, a scale's mean is its value at the peak. Its sd is still that of the model
    without the sandwich, and serves only to judge a distance by.
    """
    model = model_of(cell)
    found = exact.sample(model, error, seed)
    if cell.noise == "sandwich":
        for name, value in model.named(exact.peak(model), None).items():
            found[name] = replace(found[name], mean=float(value[0]), mean_error=0.0)
        found |= exact.sandwich(model, cells.rows_of(cell)["g"].to_numpy())
    return found


def _rounded(estimate):
    digits = {"mean": 6, "sd": 6, "mean_error": 4, "sd_error": 4}
    return {key: round(value, digits[key]) for key, value in asdict(estimate).items()}


def _write(record):
    """One line for each quantity, so that a change is easy to read."""
    blocks = []
    for cell in map(str, cells.CELLS):
        if cell in record:
            lines = [f'  "{name}": {json.dumps(value)}' for name, value in record[cell].items()]
            blocks.append(f' "{cell}": {{\n' + ",\n".join(lines) + "\n }")
    cells.RECORD.write_text("{\n" + ",\n".join(blocks) + "\n}\n", encoding="utf-8")


def main(patterns):
    record = dict(cells.record()) if cells.RECORD.exists() else {}
    for seed, cell in enumerate(cells.CELLS):
        if not cell.is_refused and any(fnmatch(str(cell), pattern) for pattern in patterns):
            found = answers(cell, seed=seed)
            record[str(cell)] = {name: _rounded(estimate) for name, estimate in found.items()}
            _write(record)
            print(cell, flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(sys.argv[1:] or ["*"])
