"""Every combination of terms, noise and prior: its rows, its fit, and that fit's errors."""

import itertools
import json
import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.signal import lfilter

import bayeslin as bl

RECORD = Path(__file__).resolve().parents[2] / "tests" / "engines" / "combinations.json"

GROUPS = 20
TIMES = 8
CURVE_K = 6
SURFACE_K = 4
VISITS = 4  # so each group holds two subjects
FLOOR = 2.0  # under which about a third of the rows lie
POSITIVE = "x2"  # whose true slope lies on its bound
NORMAL_SD = 0.4
LAPLACE_SCALE = 0.25
SLOPES = {"x1": 0.7, "x2": 0.0, "x3": 0.6, "x4": 0.0}  # x3 varies little, so its slope is faint.

TERMS = {
    "plain": "",
    "curve": f"+ s(w, k={CURVE_K})",
    "intercepts": "+ (1 | g)",
    "slopes": "+ (1 + x1 | g)",
    "absorbed": "| g",
    "surface": f"+ s(w, v, k={SURFACE_K})",
}
NOISES = {
    "normal": None,
    "student": bl.StudentT(),
    "spread": bl.Gaussian(spread="~ t"),
    "ar1": bl.AR1("t", by="g"),
    "sandwich": bl.Sandwich("g"),
    "visits": bl.Unstructured("visit", by="subject"),
    "censored": bl.Censored(lower=FLOOR),
}
PRIORS = {
    "flat": bl.Flat(),
    "normal": bl.Normal(0, NORMAL_SD),
    "shrink": bl.Shrink(),
    "laplace": bl.Laplace(0, LAPLACE_SCALE),
    "horseshoe": bl.Horseshoe(),
    "spike": bl.SpikeAndSlab(),
    "bounded": {POSITIVE: bl.Flat(lower=0)},
}
SAMPLED_PRIORS = ("laplace", "horseshoe", "spike", "bounded")
# A slope that is nearly always zero needs this many in each chain for its sd to be within 2%.
DRAWS = 10_000
SHARE_OF_DRAWS = {"laplace": 0.25, "bounded": 0.25, "horseshoe": 0.5, "spike": 1}

# Means are judged in posterior sds, and sds by their relative error.
LIMITS = {"coefficient's mean": 0.1, "coefficient's sd": 0.07, "scale's mean": 0.15}


class Cell(NamedTuple):
    terms: str
    noise: str
    prior: str

    def __str__(self):
        return "-".join(self)

    @property
    def is_refused(self):
        return self.noise == "sandwich" and self.prior in SAMPLED_PRIORS


CELLS = [Cell(*levels) for levels in itertools.product(TERMS, NOISES, PRIORS)]


def _noise(kind, rng):
    """Noise of about unit size, with a row for each group and a column for each time."""
    steps = rng.normal(size=(GROUPS, TIMES))
    time = np.linspace(-0.5, 0.5, TIMES)
    if kind == "student":
        # Random draws may lack the tails, so these are the t's own quantiles in a random order.
        quantiles = stats.t.ppf((np.arange(steps.size) + 0.5) / steps.size, 4)
        return rng.permutation(quantiles).reshape(steps.shape)
    if kind == "spread":
        return steps * 3**time
    if kind == "ar1":
        rho = 0.5
        steps[:, 0] /= np.sqrt(1 - rho**2)
        return lfilter([1], [1, -rho], steps)
    if kind == "visits":
        by_subject = steps.reshape(-1, VISITS)
        return (0.6 * by_subject.cumsum(axis=1)).reshape(steps.shape)
    if kind == "sandwich":
        # Each cluster has a level, a trend and a size of its own. No term takes up the last two.
        level, trend, log_size = rng.normal(size=(3, GROUPS, 1))
        return 0.4 * level + 2 * trend * time + 0.6 * np.exp(0.3 * log_size) * steps
    return steps


def rows_of(cell):
    """The table of a cell, which is the same for every prior.

    The columns are correlated, differ between groups and drift within them. No mean is 0 and no sd
    is 1, σ included. So a mistake in centring or in units does not cancel.
    """
    rng = np.random.default_rng([list(TERMS).index(cell.terms), list(NOISES).index(cell.noise)])
    g, t = np.indices((GROUPS, TIMES)).reshape(2, -1)
    n = len(g)
    shape = GROUPS, len(SLOPES)
    X = 0.6 * rng.normal(size=(n, len(SLOPES))) + 0.4 * rng.normal(size=(n, 1))
    X += 0.5 * rng.normal(size=shape)[g]
    X += 0.2 * rng.normal(size=shape)[g] * (t - t.mean())[:, None]
    X = X * [1.4, 2.0, 0.5, 0.8] + [1.0, -2.0, 0.5, 1.5]
    w = rng.uniform(0, 3, n)

    y = 3 + X @ list(SLOPES.values()) + 2 * _noise(cell.noise, rng).ravel()
    if cell.terms == "curve":
        y += 2 * np.sin(2 * w)
    if cell.terms in ("intercepts", "slopes", "absorbed"):
        y += 2 * rng.normal(size=GROUPS)[g]
    if cell.terms == "slopes":
        y += 0.7 * rng.normal(size=GROUPS)[g] * X[:, 0]
    v = rng.uniform(-1, 1, n)
    if cell.terms == "surface":
        y += 3 * np.sin(1.5 * w) * np.cos(2 * v)
    if cell.noise == "censored":
        y = np.maximum(y, FLOOR)
    columns = {"y": y, "w": w, "v": v, "g": g, "t": t + 1}
    columns |= {"visit": t % VISITS, "subject": np.arange(n) // VISITS}
    return pd.DataFrame(X, columns=list(SLOPES)).assign(**columns)


def fitted(cell, draws=DRAWS):
    formula = f"y ~ {' + '.join(SLOPES)} {TERMS[cell.terms]}".strip()
    options = {}
    if cell.prior in SAMPLED_PRIORS:
        options["draws"] = round(draws * SHARE_OF_DRAWS[cell.prior])
    prior = PRIORS[cell.prior]
    with warnings.catch_warnings():
        # So few knots keep the dense reference affordable, and it has the same ones.
        warnings.filterwarnings("ignore", r"s\(w, v, k=\d+\) uses nearly all its knots")
        return bl.fit(formula, rows_of(cell), prior=prior, noise=NOISES[cell.noise], **options)


@cache
def record():
    """Cell → quantity → its exact mean and sd, and their Monte Carlo errors."""
    return json.loads(RECORD.read_text(encoding="utf-8"))


class Error(NamedTuple):
    kind: str
    quantity: str
    size: float

    def __str__(self):
        return f"{self.quantity} ({self.kind}) is off by {self.size:+.3f}"

    @property
    def is_allowed(self):
        return abs(self.size) <= LIMITS[self.kind]


def _scale_mean(fit, name):
    if name == "noise_sd":
        return fit.noise_sd
    table = fit.group_table() if name.startswith("sd(") else fit.noise_table()
    return table.loc[name, "mean"]


def errors_of(cell, fit):
    """How far each recorded quantity of a fit is from the record."""
    found = []
    for name, exact in record()[str(cell)].items():
        if name == "Intercept" or name in SLOPES:
            j = list(fit.names).index(name)
            gap = fit.coef[j] - exact["mean"]
            found.append(Error("coefficient's mean", name, gap / exact["sd"]))
            found.append(Error("coefficient's sd", name, fit.sd[j] / exact["sd"] - 1))
        else:
            gap = _scale_mean(fit, name) - exact["mean"]
            found.append(Error("scale's mean", name, gap / exact["sd"]))
    return found
