"""A sampled posterior answers everything that an exact one does."""

import arviz as az
import numpy as np
import pytest

import bayeslin as bl
from support import close, may_warn, problem, refused, same_covariance, warns

X, y = problem(40, 3)


@pytest.fixture(scope="module")
def pair():
    """A Laplace prior this wide is flat, for which the answers are known."""
    return bl.fit(X, y, prior=bl.Laplace(scale=1e4), draws=10_000), bl.fit(X, y)


def test_summaries(pair):
    sampled, exact = pair
    same_covariance(sampled.cov, exact.cov, 0.03)
    close(sampled.interval(), exact.interval(), 0.02, scale=np.diff(exact.interval()))
    close(sampled.noise_sd, exact.noise_sd, 0.003)
    assert sampled.prob("x0 > x1 + 0.5") == pytest.approx(exact.prob("x0 > x1 + 0.5"), abs=0.01)
    assert sampled.log_evidence is None


@pytest.mark.parametrize("include_noise", [True, False])
def test_predictions(pair, include_noise):
    sampled, exact = (fit.predictive(X[:5], include_noise=include_noise) for fit in pair)
    at = exact.quantile(0.8)
    close(sampled.sd, exact.sd, 0.02)
    close(sampled.cdf(at), np.full(5, 0.8), 0.01)
    close(sampled.quantile(0.8) - sampled.mean, at - exact.mean, 0.03)
    close(np.exp(sampled.logpdf(at) - exact.logpdf(at)), np.ones(5), 0.05)
    same_covariance(np.cov(sampled.sample(40_000, 1).T), np.cov(exact.sample(40_000, 1).T), 0.05)


def test_draws_and_diagnostics_agree_with_arviz():
    fit = bl.fit(X, y, prior=bl.BayesianLasso(), draws=600, chains=3)
    assert list(fit.draws) == [*fit.names, "noise_sd", "lasso_rate"]
    assert {values.shape for values in fit.draws.values()} == {(3, 600)}
    theirs, table = az.summary(fit.to_arviz(), round_to="none").loc[fit.names], fit.table()
    close(table["mean"], theirs["mean"])
    close(table["r_hat"], theirs["r_hat"], 1e-6)
    close(table["ess"] / theirs["ess_bulk"].to_numpy(), np.ones(4), 0.03)
    assert "R-hat" in str(fit)


def test_short_chains_warn():
    with warns("draws="):
        fit = bl.fit(X, y, prior=bl.Horseshoe(), draws=20)
    assert "not mixed" in str(fit)


def test_a_seed_fixes_the_draws():
    first, again, other = (bl.fit(X, y, prior=bl.Laplace(scale=1), seed=s).coef for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_saving_keeps_the_draws(tmp_path):
    fit = bl.fit(X, y, prior=bl.BayesianLasso(), seed=np.random.default_rng(1))
    fit.save(tmp_path / "model.npz")
    loaded = bl.load(tmp_path / "model.npz")
    assert str(loaded) == str(fit)
    np.testing.assert_equal(loaded.draws, fit.draws)


@may_warn
def test_an_update_is_a_batch_fit():
    options = {"prior": bl.BayesianLasso(), "draws": 5000}
    batch, updated = (
        bl.fit(X, y, **options),
        bl.fit(X[:10], y[:10], **options).update(X[10:], y[10:]),
    )
    assert np.all(np.abs(updated.coef - batch.coef) < 0.05 * batch.sd)
    close(updated.draws["lasso_rate"].mean(), batch.draws["lasso_rate"].mean(), 0.03)


def test_an_exact_posterior_has_independent_draws():
    fit = bl.fit(X, y, draws=5000, chains=2)
    assert fit.draws["x0"].shape == (2, 5000)
    close(fit.draws["x0"].std(), fit.sd[1], 0.03)


def test_a_laplace_prior_that_contradicts_the_data_warns():
    with warns("contradicts"):
        bl.fit(X, y, prior={"x0": bl.Laplace(50, 0.1)})


@pytest.mark.parametrize("options", [{"draws": 0}, {"chains": 0}, {"draws": 1.5}, {"seed": "a"}])
def test_bad_settings(options):
    with refused(next(iter(options))):
        bl.fit(X, y, prior=bl.Horseshoe(), **options)
