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

from benchmarks.quality import _cells as cells
from exact_model import noises, terms
from exact_model.model import Model
from exact_model.parts import indicators
from exact_model.sampling import sample
from exact_model.sandwich import peak, sandwich

ERROR = 0.015  # The greatest Monte Carlo error of a mean or an sd, in posterior sds.


def model_of(cell):
    table = cells.rows_of(cell)
    X = table[list(cells.SLOPES)].to_numpy()
    y, w, v, g, t = (table[name].to_numpy() for name in "ywvgt")
    positive = cells.POSITIVE if cell.prior == "bounded" else None
    slopes = {
        "flat": terms.Flat(X),
        "normal": terms.Normal(X, cells.NORMAL_SD),
        "shrink": terms.Shrink(X),
        "laplace": terms.Laplace(X, cells.LAPLACE_SCALE),
        "horseshoe": terms.Horseshoe(X),
        "spike": terms.SpikeAndSlab(X),
        "bounded": terms.Flat(X),
    }[cell.prior]
    noise = {
        "normal": noises.Noise(),
        "student": noises.StudentT(),
        "spread": noises.Spread(t, "t"),
        "ar1": noises.AR1(g),
        "sandwich": noises.Noise(),
        "visits": noises.Unstructured(cells.VISITS),
        "censored": noises.Censored(y == cells.FLOOR),
    }[cell.noise]
    if cell.terms == "absorbed":
        return Model(y, [slopes, terms.Flat(indicators(g))], noise, list(cells.SLOPES), positive)
    plane = np.column_stack([w, v, w * v])
    others = {
        "plain": [],
        "curve": [terms.Flat((w - w.mean())[:, None]), terms.Bends(w, cells.CURVE_K)],
        "surface": [terms.Flat(plane - plane.mean(axis=0)), terms.Surface(w, v, cells.SURFACE_K)],
        "intercepts": [terms.Intercepts(g, "g")],
        "slopes": [terms.InterceptsAndSlopes(g, "g", X[:, 0])],
    }[cell.terms]
    intercept = terms.Flat(np.ones((len(y), 1)))
    return Model(y, [intercept, slopes, *others], noise, ["Intercept", *cells.SLOPES], positive)


def answers(cell, error=ERROR, seed=0):
    """Name → `Estimate`.

    Under a sandwich, a scale's mean is its value at the peak. Its sd is still that of the model
    without the sandwich, and serves only to judge a distance by.
    """
    model = model_of(cell)
    found = sample(model, error, seed)
    if cell.noise == "sandwich":
        for name, value in model.named(peak(model), None).items():
            found[name] = replace(found[name], mean=float(value[0]), mean_error=0.0)
        found |= sandwich(model, cells.rows_of(cell)["g"].to_numpy())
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
