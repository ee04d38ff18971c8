"""Published answers: NIST, posteriordb and The Elements of Statistical Learning."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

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


def nist(verb, name, **options):
    folder, answers = reference("nist", "certified.json")
    certified = answers[name]
    rows = np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1)
    X = rows[:, 1:]
    if certified["degree"]:
        X = X ** np.arange(1, certified["degree"] + 1)
    return verb(X, rows[:, 0], intercept=certified["intercept"], **options), certified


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
