"""`Shrink(standardize=False)`: one scale for all the columns."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeslin as bl

OWN = bl.Shrink(standardize=False)


def test_it_matches_a_sum_over_tau_and_covers_an_empty_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 4)) * [1, 3, 1e-4, 0]
    y = X @ [1, -0.3, 0, 0] + rng.normal(size=30)
    fit = bl.fit(X, y, prior=OWN, noise=1.0)
    Xc, yc, t = X - X.mean(axis=0), y - y.mean(), np.linspace(-12, 12, 1201)
    variances = np.exp(2 * t) / X.var(axis=0).sum()
    covs = np.linalg.inv(Xc.T @ Xc + np.eye(4) / variances[:, None, None])
    means = covs @ Xc.T @ yc
    logs = (np.linalg.slogdet(covs)[1] - 4 * np.log(variances) + means @ Xc.T @ yc) / 2
    p = special.softmax(logs + stats.halfcauchy.logpdf(np.exp(t)) + t)
    sd = np.sqrt(p @ (covs.diagonal(axis1=1, axis2=2) + means**2) - (p @ means) ** 2)
    np.testing.assert_allclose(fit.coef[1:], p @ means, rtol=1e-6, atol=1e-12)
    np.testing.assert_allclose(fit.sd[1:], sd, rtol=1e-4)


@pytest.mark.parametrize(
    ("more", "noise"),
    [
        ("", bl.HalfNormal(3)),
        ("", bl.StudentT(5)),
        ("", bl.AR1()),
        (" + (1 | g)", None),
        (" + s(t)", None),
    ],
)
@pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")
def test_every_engine_gives_a_faint_column_the_prior_of_the_others(more, noise):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(80, 5)) * [1, 1, 1e-6, 0, 1], columns=list("abcet"))
    data["g"], data["y"] = np.arange(80) % 8, data.a - data.b + rng.normal(size=80)
    for prior in OWN, {"t": bl.Shrink(), "*": OWN}:
        if "s(t)" in more and prior is not OWN:
            continue
        formula = "y ~ a + b + c + e" + (more if "s(t)" in more else " + t" + more)
        fit = bl.fit(formula, data, prior=prior, noise=noise)
        assert 0.3 < fit.sd[3] < 3
        assert 0.3 < fit.sd[4] < 3


def test_it_prints_compares_and_saves_itself(tmp_path):
    assert (repr(bl.Shrink()), repr(OWN)) == ("Shrink()", "Shrink(standardize=False)")
    assert bl.Shrink() != OWN
    rng = np.random.default_rng(2)
    fit = bl.fit(rng.normal(size=(9, 2)) * [1, 5], rng.normal(size=9), prior=OWN)
    fit.save(tmp_path / "model")
    np.testing.assert_array_equal(bl.load(tmp_path / "model").coef, fit.coef)
    with pytest.raises(bl.BayeslinError, match="True or False"):
        bl.Shrink(0.5)


def bumps(x):
    return np.exp(-0.5 * ((x[:, None] - np.linspace(0, 1, 9)) / 0.1) ** 2)


@pytest.mark.parametrize("units", [1, np.logspace(8, -8, 9)])
def test_an_empty_bump_warns_in_any_units_and_the_remedy_works(units):
    x, grid = np.array([0.05, 0.15, 0.25, 0.35]), bumps(np.linspace(0, 1, 50))
    y = np.sin(2 * np.pi * x)
    with pytest.warns(bl.BayeslinWarning, match=r"'x6'.*Shrink\(standardize=False\)"):
        assert abs(bl.fit(bumps(x) * units, y).predict(grid * units)).max() > 1e6
    assert abs(bl.fit(bumps(x), y, prior=OWN).predict(grid)).max() < 2


def test_a_rare_dummy_and_uneven_units_do_not_warn():
    rng = np.random.default_rng(3)
    X = np.column_stack([rng.normal(size=(5000, 2)) * [1e-6, 1e6], np.arange(5000) == 0])
    fit = bl.fit(X, rng.normal(size=5000), prior=bl.Shrink(), weights=rng.uniform(1e-5, 1e-4, 5000))
    fit.predict(X)
    for row in X[1:60]:
        fit = fit.update(X[1:3] + row, np.zeros(2), discount=0.98, weights=np.full(2, 5e-5))
