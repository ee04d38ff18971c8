"""Published answers: NIST, posteriordb and The Elements of Statistical Learning."""

from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.datasets import longley

import bayeslin as bl
from support import may_warn, reference

# Correct digits in the worst coefficient: of the exact solution for the float64 design, and of
# plain QR on centred columns.
NIST = {
    "norris": (14.1, 13.3),
    "pontius": (13.5, 12.1),
    "noint1": (14.7, 14.7),
    "noint2": (15, 15),
    "filip": (7.6, 7.1),
    "longley": (14.6, 13.5),
    "wampler1": (15, 9.5),
    "wampler2": (13.2, 13.2),
    "wampler3": (15, 9.6),
    "wampler4": (15, 8.7),
    "wampler5": (15, 6.8),
}
each_nist_set = pytest.mark.parametrize(
    "name", [pytest.param(n, marks=may_warn) if n in ("wampler1", "wampler2") else n for n in NIST]
)


def norris():
    path = files("scipy") / "stats/tests/data/nist_linregress/Norris.dat"
    if not path.is_file():
        pytest.skip("this build of SciPy leaves out its test data")
    y, x = np.loadtxt(path, skiprows=60).T
    return x[:, None], y


def wampler(divisor=1, noise=0):
    """Σ (x/divisor)ᵏ up to k = 5, plus a multiple of residuals that no quintic can fit."""
    powers = np.arange(21)[:, None] ** np.arange(6)
    residuals = 2048 * (-1) ** np.arange(21)
    residuals[::4] = 759, 2523, 1838, 1838, 2523, 759
    y = powers @ divisor ** np.arange(5, -1, -1) / divisor**5 + noise * residuals
    sds = [2152.32624678170, 2363.55173469681, 779.343524331583]
    sds += [101.475507550350, 5.64566512170752, 0.112324854679312]
    coef = 1 / divisor ** np.arange(6)
    return lambda: (powers[:, 1:], y), coef, noise * np.array(sds), noise * 2360.14502379268


# From NIST's Statistical Reference Datasets: the rows, and the certified coefficients, their
# standard errors and the residual sd. Pontius and Filip are in no package.
CERTIFIED = {
    "norris": (
        norris,
        [-0.262323073774029, 1.00211681802045],
        [0.232818234301152, 0.429796848199937e-3],
        0.884796396144373,
    ),
    "noint1": (
        lambda: (np.arange(60, 71)[:, None], np.arange(130, 141)),
        [2.07438016528926],
        [0.0165289256198347],
        3.56753034006338,
    ),
    "noint2": (
        lambda: (np.array([[4], [5], [6]]), np.array([3, 4, 4])),
        [0.727272727272727],
        [0.0420827318078432],
        0.369274472937998,
    ),
    "longley": (
        lambda: (longley.load().exog.to_numpy(), longley.load().endog.to_numpy()),
        [-3482258.63459582, 15.0618722713733, -0.0358191792925910, -2.02022980381683,
         -1.03322686717359, -0.0511041056535807, 1829.15146461355],
        [890420.383607373, 84.9149257747669, 0.0334910077722432, 0.488399681651699,
         0.214274163161675, 0.226073200069370, 455.478499142212],
        304.854073561965,
    ),
    "wampler1": wampler(),
    "wampler2": wampler(divisor=10),
    "wampler3": wampler(noise=1),
    "wampler4": wampler(noise=100),
    "wampler5": wampler(noise=10_000),
}  # fmt: skip


def nist(verb, name, **options):
    if name in CERTIFIED:
        rows, *answers = CERTIFIED[name]
        X, y = rows()
        certified = dict(zip(["coef", "coef_sd", "residual_sd"], answers, strict=True))
    else:
        folder, answers = reference("nist", "certified.json")
        certified = answers[name]
        y, x = np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1).T
        X = x[:, None] ** np.arange(1, certified["degree"] + 1)
    return verb(X, y, intercept=len(certified["coef"]) > X.shape[1], **options), certified


def digits(actual, certified):
    error = np.max(np.abs(actual / np.array(certified, dtype=float) - 1))
    return -np.log10(np.maximum(error, 1e-15))


@each_nist_set
def test_mle_is_within_a_digit_of_the_ceiling(name):
    fit, certified = nist(bl.mle, name)
    assert digits(fit.coef, certified["coef"]) >= NIST[name][0] - 1
    if float(certified["residual_sd"]):
        assert digits(fit.stderr, certified["coef_sd"]) >= 6
        assert digits(fit.noise_sd, certified["residual_sd"]) >= 6


@each_nist_set
def test_a_flat_fit_is_within_a_digit_of_centred_qr(name):
    fit, certified = nist(bl.fit, name, prior=bl.Flat())
    assert digits(fit.coef, certified["coef"]) >= NIST[name][1] - 1


POSTERIORDB = {
    "arK-arK": ({"Intercept": bl.Normal(sd=10), "*": bl.Normal(sd=10)}, bl.HalfCauchy(2.5)),
    "earnings-logearn_height_male": (bl.Flat(), bl.Flat()),
    "kidiq-kidscore_interaction": (bl.Flat(), bl.HalfCauchy(2.5)),
    "kilpisjarvi_mod-kilpisjarvi": (
        {"Intercept": bl.Normal(mean=9.31290322580645, sd=100), "x1": bl.Normal(sd=1 / 30)},
        bl.Flat(),
    ),
    "mesquite-logmesquite": (bl.Flat(), bl.Flat()),
    "nes1992-nes": (bl.Flat(), bl.Flat()),
    "sblrc-blr": (bl.Normal(sd=10), bl.HalfNormal(10)),
    "sblri-blr": (bl.Normal(sd=10), bl.HalfNormal(10)),
}


@pytest.mark.parametrize("name", POSTERIORDB)
def test_posteriordb(name):
    folder, answers = reference("posteriordb", "reference.json")
    mean, sd = answers[name]["mean"], answers[name]["sd"]
    formula = "y ~ ." if answers[name]["intercept"] else "y ~ . - 1"
    prior, noise = POSTERIORDB[name]
    fit, again = (
        bl.fit(formula, folder / f"{name}.csv", prior=prior, noise=noise, seed=seed)
        for seed in (0, 1)
    )
    keys = [name.lower() for name in fit.names]
    assert [*keys, "sigma"] == list(mean)
    for key, value in zip(mean, [*fit.coef, fit.noise_sd], strict=True):
        assert abs(value - mean[key]) <= 0.05 * sd[key], key
    assert_allclose(fit.sd, [sd[key] for key in keys], rtol=0.04)
    assert_allclose(again.coef, fit.coef, rtol=1e-12, err_msg="the seed matters, so it sampled")


def test_prostate_table_3_2():
    folder, published = reference("prostate", "published.json")
    data = pd.read_csv(folder / "prostate.csv")
    terms, table = published["terms"][1:], published["table_3_2"]
    data[terms] = (data[terms] - data[terms].mean()) / data[terms].std()
    formula, train = "lpsa ~ " + " + ".join(terms), data[data.train == "T"]
    fit = bl.mle(formula, train)

    # The book prints two decimals.
    assert_allclose(fit.coef, table["coef"], rtol=0, atol=0.005)
    assert_allclose(fit.stderr, table["se"], rtol=0, atol=0.005)
    assert_allclose(fit.coef / fit.stderr, table["z"], rtol=0, atol=0.005)
    assert_allclose(bl.fit(formula, train).coef, table["coef"], rtol=0, atol=0.005)
