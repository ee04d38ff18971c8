"""The three log densities and an estimate's predictive laws, against SciPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, sparse, stats

import bayeslin as bl

rng = np.random.default_rng(0)
X = rng.normal(size=(12, 2)) * [1, 3] + [0, 5]
y = 1 + X @ [0.5, -0.2] + rng.normal(size=12)
A = np.column_stack([np.ones(12), X])
c, v = rng.integers(1, 4, 12), rng.uniform(0.5, 2, 12)
ROWS = {"counts": c, "weights": v}
W, SD = rng.normal(size=(4, 3)) * 0.3, rng.uniform(0.7, 2, 4)
GRAM, XY = A.T * c * v @ A, A.T * c * v @ y
COV = np.array([[1, 0.3], [0.3, 0.5]])


def likelihood(w, sd):
    return c @ stats.norm.logpdf(y, A @ w, sd / np.sqrt(v))


@pytest.mark.parametrize("verb", [bl.fit, bl.mle, lambda *a, **k: bl.ridge(*a, penalty=2, **k)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_likelihood(verb, form):
    fit = verb(form(X), y, **ROWS)
    assert_allclose(fit.log_likelihood(W, SD), list(map(likelihood, W, SD)), 1e-12)
    assert isinstance(fit.log_likelihood(W[0], 1), float)
    by_name = pd.Series(W[0], fit.names)[::-1]
    assert_allclose(fit.log_likelihood(by_name, SD), [likelihood(W[0], sd) for sd in SD], 1e-12)


@pytest.mark.parametrize("verb", [bl.fit, bl.map_estimate])
def test_a_normal_prior_with_known_noise(verb, tmp_path):
    verb(X, y, prior=bl.Normal([0.2, 0], cov=COV), noise=0.8, **ROWS).save(tmp_path / "model")
    fit, precision = bl.load(tmp_path / "model"), np.pad(np.linalg.inv(COV), (1, 0))
    cov = np.linalg.inv(GRAM / 0.64 + precision)
    law = stats.multivariate_normal(cov @ (XY / 0.64 + precision @ [0, 0.2, 0]), cov)
    assert_allclose(fit.log_prior(W), stats.multivariate_normal([0.2, 0], COV).logpdf(W[:, 1:]))
    assert_allclose(fit.log_posterior(W), law.logpdf(W), 1e-10)


@pytest.mark.parametrize(("noise", "lost"), [(None, 3), (bl.Flat(), 4)])
def test_flat_priors_give_the_normal_inverse_gamma(noise, lost):
    fit, best = bl.fit(X, y, noise=noise, **ROWS), np.linalg.solve(GRAM, XY)
    variance = stats.invgamma((c.sum() - lost) / 2, scale=c * v @ (y - A @ best) ** 2 / 2)
    given = [
        stats.multivariate_normal(best, sd**2 * np.linalg.inv(GRAM)).logpdf(w)
        for w, sd in zip(W, SD, strict=True)
    ]
    assert_allclose(fit.log_prior(W, SD), 0 if noise else -np.log(SD), atol=1e-14)
    assert_allclose(fit.log_posterior(W, SD), given + variance.logpdf(SD**2) + np.log(2 * SD), 1e-8)


@pytest.mark.parametrize(
    ("noise", "law"),
    [(bl.HalfNormal(2), stats.halfnorm(0, 2)), (bl.HalfCauchy(2), stats.halfcauchy(0, 2))],
)
def test_a_prior_on_the_noise(noise, law):
    normal = bl.Normal(0, 2)
    fit = bl.fit(X, y, prior={"Intercept": normal, "*": normal}, noise=noise, **ROWS)
    rows, responses, weights = (np.repeat(values, c, axis=0) for values in (A, y, v))

    def joint(sd):
        cov = 4 * rows @ rows.T + np.diag(sd**2 / weights)
        return stats.multivariate_normal(cov=cov).pdf(responses) * law.pdf(sd)

    evidence = np.log(integrate.quad(joint, 0.1, 10, epsabs=0)[0])
    prior = stats.norm.logpdf(W, 0, 2).sum(axis=1) + law.logpdf(SD)
    assert_allclose(fit.log_prior(W, SD), prior)
    assert_allclose(fit.log_evidence, evidence, 1e-8)
    assert_allclose(fit.log_posterior(W, SD), prior - evidence + [*map(likelihood, W, SD)], 1e-8)


@pytest.mark.parametrize("standardize", [True, False])
def test_shrink_has_its_strength_integrated_out(standardize):
    fit = bl.fit(X, y, prior=bl.Shrink(standardize), **ROWS)
    squares = c * v @ (X - np.average(X, 0, c * v)) ** 2 / c.sum()
    unit = (2 * squares if standardize else squares.sum()) ** -0.5

    def joint(tau, w, sd):
        return stats.norm.pdf(w[1:], 0, sd * tau * unit).prod() * stats.halfcauchy.pdf(tau) / sd

    prior = [integrate.quad(joint, 0, np.inf, own, epsabs=0)[0] for own in zip(W, SD, strict=True)]
    assert_allclose(fit.log_prior(W, SD), np.log(prior), 1e-8)
    total = fit.log_likelihood(W, SD) + fit.log_prior(W, SD) - fit.log_evidence
    assert_allclose(fit.log_posterior(W, SD), total)


def test_the_shrunk_posterior_integrates_to_one():
    fit = bl.fit(X[:, :1], y + 3 * X[:, 0], prior=bl.Shrink(), intercept=False)
    w, sd = np.linspace(-4, 12, 150), np.linspace(0.2, 9, 120)
    density = np.exp(fit.log_posterior(w[:, None, None], sd))
    assert_allclose(integrate.trapezoid(integrate.trapezoid(density, sd), w), 1, 1e-4)


def test_a_laplace_prior_has_no_normalised_posterior():
    fit = bl.map_estimate(X, y, prior=bl.Laplace(0.1, 2), noise=1)
    assert_allclose(fit.log_prior(W), stats.laplace.logpdf(W[:, 1:], 0.1, 2).sum(axis=1))
    with pytest.raises(bl.BayeslinError, match="up to a constant"):
        fit.log_posterior(W)


def test_a_dependent_column_is_left_out():
    with pytest.warns(bl.BayeslinWarning):
        fit = bl.fit(X[:, [0, 1, 1]], y)
    assert_allclose(fit.log_posterior(fit.coef, 1), bl.fit(X, y).log_posterior(fit.coef[:3], 1))
    with pytest.raises(bl.BayeslinError, match="without 'x2'"):
        fit.log_posterior(np.ones(4), 1)


@pytest.mark.parametrize(
    ("ask", "reason"),
    [
        (lambda: bl.fit(X, y).log_likelihood(W), "Pass noise_sd="),
        (lambda: bl.fit(X, y).log_likelihood(W.T, 1), "each of 3 coefficients"),
        (lambda: bl.fit(X, y).log_likelihood(W, SD[:2]), "one for each row"),
        (lambda: bl.fit(X, y).log_likelihood(W, 0), "positive"),
        (lambda: bl.fit(X, y, noise=1).log_posterior(W, 2), "known to be 1"),
        (lambda: bl.fit(X, y, noise=bl.StudentT(4)).log_likelihood(W, 1), "Gaussian noise"),
        (lambda: bl.ridge(X, y, penalty=1).log_prior(W, 1), "not a prior"),
        (lambda: bl.ridge(X, y, penalty=1).predictive(X), "plug_in=True"),
    ],
)
def test_refusals(ask, reason):
    with pytest.raises(bl.BayeslinError, match=reason):
        ask()


def test_the_classical_predictive_is_students():
    fit, df = bl.mle(X, y, **ROWS), c.sum() - 3
    leverage = np.diag(A @ np.linalg.solve(GRAM, A.T))
    law = stats.t(df, A @ fit.coef, fit.noise_sd * np.sqrt(1 / v + leverage))
    assert_allclose(fit.predictive(X, weights=v).interval().T, law.interval(0.95))


@pytest.mark.parametrize("verb", [bl.mle, lambda *a: bl.lasso(*a, penalty=1)])
def test_the_plug_in_predictive_is_normal(verb):
    fit = verb(X, y)
    found, law = fit.predictive(X, plug_in=True), stats.norm(A @ fit.coef, fit.noise_sd)
    assert_allclose(found.logpdf(y), law.logpdf(y))
    assert_allclose(found.cov, np.eye(12) * fit.noise_sd**2)
    assert_allclose(found.sample(4000, 0).std(axis=0), fit.noise_sd, 0.05)
