"""What a fitted model offers: contrasts, draws, distributions and tables."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_array_equal
from scipy import stats

import bayeslin as bl
from support import PENGUINS, close, problem, refused, with_ones

X, y = problem(20, 3)
OLS = sm.OLS(y, with_ones(X)).fit()
ROUTES = {
    "flat": {},
    "known noise": {"prior": bl.Normal(sd=2), "noise": 1.2},
    "normal": {"prior": bl.Normal(sd=2)},
    "shrink": {"prior": bl.Shrink()},
}
each_route = pytest.mark.parametrize("options", ROUTES.values(), ids=ROUTES)


def assert_moments(draws, mean, cov):
    """Within about six standard errors, for 40,000 draws with tails like a t's."""
    sd = np.sqrt(np.diag(cov))
    assert np.abs((draws.mean(axis=0) - mean) / sd).max() < 0.03
    assert np.abs((np.cov(draws.T) - cov) / np.outer(sd, sd)).max() < 0.05


@pytest.mark.parametrize(
    ("text", "row", "constant"),
    [
        ("x0 - 2*x1", [0, 1, -2, 0], 0),
        ("(x0 + x2) / 2", [0, 0.5, 0, 0.5], 0),
        ("Intercept + 3*x1 - 1", [1, 0, 3, 0], -1),
        ("-x2", [0, 0, 0, -1], 0),
    ],
)
def test_contrasts_equal_t_tests(text, row, constant):
    close(bl.fit(X, y).contrast(text).interval(), OLS.t_test(row).conf_int() + constant, 1e-8)


def test_probabilities_equal_one_sided_t_tests():
    fit, test = bl.fit(X, y), OLS.t_test([0, 1, -1, 0])
    expected = stats.t.cdf(test.tvalue.item(), OLS.df_resid)
    assert isinstance(fit.prob("x0 > x1"), float)
    close(fit.prob("x0 > x1"), expected)
    close(fit.prob("x0 < x1"), 1 - expected)
    close(fit.prob("x2 > -0.5"), stats.t.sf(-0.5, OLS.df_resid, OLS.params[3], OLS.bse[3]))


def test_contrasts_take_the_names_that_formulas_make(frame):
    fit = bl.fit("y ~ a * b + g + log(w)", frame)
    coef = fit.table()["mean"]
    close(fit.contrast("g[T.red] - g[T.green]").mean, [coef["g[T.red]"] - coef["g[T.green]"]])
    close(fit.contrast("a + 2*a:b - log(w)").mean, [coef["a"] + 2 * coef["a:b"] - coef["log(w)"]])


@pytest.mark.parametrize("text", ["x0 x1", "sin(x0)", "x7", "x0 +", "", "__import__('os')"])
def test_bad_contrasts_are_refused(text):
    with refused():
        bl.fit(X, y).contrast(text)


def test_a_probability_needs_a_comparison():
    with refused():
        bl.fit(X, y).prob("x0 - x1")


@each_route
def test_draws_have_the_posteriors_moments(options):
    fit = bl.fit(X, y, **options)
    draws = fit.sample(40_000, seed=0)
    assert draws.shape == (40_000, 4)
    assert_moments(draws, fit.coef, fit.cov)
    assert_array_equal(fit.sample(5, seed=3), fit.sample(5, seed=np.random.default_rng(3)))


def test_draws_of_a_wide_model_vary_where_the_data_say_nothing():
    fit = bl.fit(*problem(4, 8), prior=bl.Normal(sd=2), noise=1)
    assert_moments(fit.sample(40_000, seed=0), fit.coef, fit.cov)


@each_route
def test_predictive_draws_are_joint(options):
    fit, new = bl.fit(X, y, **options), X[[0, 0, 1]] + 5
    law, A = fit.predictive(new), with_ones(new)
    cov = A @ fit.cov @ A.T
    np.fill_diagonal(cov, law.sd**2)
    draws = law.sample(40_000, seed=0)
    assert draws.shape == (40_000, 3)
    assert_moments(draws, A @ fit.coef, cov)
    assert np.abs((draws < law.quantile(0.05)).mean(axis=0) - 0.05).max() < 0.006

    lines = fit.predictive(new, include_noise=False).sample(10, seed=0)
    close(lines[:, 0], lines[:, 1])


@each_route
def test_a_distribution_agrees_with_itself_and_broadcasts(options):
    law, q = bl.fit(X, y, **options).predictive(X[:3]), np.array([0.01, 0.4, 0.9])
    values, step = law.quantile(q), 1e-5
    close(law.cdf(values), q, 1e-6)
    close(law.interval(0.8), np.c_[law.quantile(0.1), law.quantile(0.9)])
    slope = (law.cdf(values + step) - law.cdf(values - step)) / (2 * step)
    close(np.exp(law.logpdf(values)), slope, 1e-6)
    close(law.cdf(0.5), law.cdf(np.full(3, 0.5)))


@pytest.mark.parametrize("level", [95, -0.5, np.nan])
def test_a_bad_level_is_refused(level):
    with refused("level"):
        bl.fit(X, y).interval(level)
    with refused():
        bl.fit(X, y).predictive(X).quantile(level)


def test_the_posteriors_table():
    table = bl.fit(X, y).table()
    assert list(table.index) == ["Intercept", "x0", "x1", "x2"]
    assert list(table.columns) == ["mean", "sd", "lower", "upper", "prob_positive"]
    df = OLS.df_resid
    sd, positive = OLS.bse * np.sqrt(df / (df - 2)), stats.t.cdf(OLS.tvalues, df)
    close(table.to_numpy(), np.c_[OLS.params, sd, OLS.conf_int(), positive], 1e-8)


def test_the_estimates_table():
    table = bl.mle(X, y).table()
    assert list(table.columns) == ["estimate", "stderr", "lower", "upper", "p"]
    close(table.to_numpy(), np.c_[OLS.params, OLS.bse, OLS.conf_int(), OLS.pvalues])


def test_printing_states_the_prior_and_the_rows():
    fit = bl.fit("body_mass_g ~ flipper_length_mm + species + sex", PENGUINS)
    text = str(fit)
    for word in (*fit.names, "mean", "sd", "P(>0)", "R²", "333", "11", "dropped"):
        assert word in text
    assert "flat" in text.lower()
    assert "noise" in text.lower()
    assert "Shrink" not in text


def test_printing_advises_shrink_when_rows_are_few():
    assert "Shrink" in str(bl.fit(*problem(30, 20)))


def test_notebooks_get_escaped_html(frame):
    html = bl.fit("y ~ .", {"y": frame.y, "<b>": frame.a})._repr_html_()
    assert "&lt;b&gt;" in html


@pytest.mark.parametrize("verb", [bl.fit, bl.mle])
def test_results_are_immutable(verb):
    fit = verb(X, y)
    with pytest.raises(AttributeError):
        fit.coef = np.zeros(4)
    if fit.coef.flags.writeable:
        fit.coef[:] = 0
    close(fit.coef, OLS.params)
