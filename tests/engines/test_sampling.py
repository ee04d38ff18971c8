"""The Gibbs sampler, against calibration, numerical integration and published figures."""

import numpy as np
import pytest
from scipy import special, stats
from sklearn.datasets import load_diabetes

import bayeslin as bl
from bayeslin._engines.sampled import gibbs_kernel
from support import close, may_warn, problem, refused, with_ones


def half_cauchy(rng, size=None):
    return np.abs(rng.standard_cauchy(size))


def slopes_from(prior, X, sd, rng):
    """Slopes drawn from a prior, as its docstring defines it."""
    d = X.shape[1]
    match prior:
        case bl.Normal():
            return rng.normal(prior.mean, prior.sd, d)
        case bl.Laplace():
            return rng.laplace(prior.mean, prior.scale, d)
        case bl.BayesianLasso():
            rate = np.sqrt(rng.gamma(prior.shape, 1 / (prior.rate or len(X) / 100)))
            return rng.laplace(0, sd / rate, d) / np.linalg.norm(X - X.mean(axis=0), axis=0)
    local = half_cauchy(rng, d) if prior == bl.Horseshoe() else 1
    return rng.normal(size=d) * sd * half_cauchy(rng) * local / np.sqrt(d) / X.std(axis=0)


# With p(σ) ∝ 1/σ and a prior that scales with σ, ranks are uniform at any one true σ.
@may_warn
@pytest.mark.parametrize(
    ("n", "d", "priors", "noise"),
    [
        (10, 3, [bl.Laplace(0.5, 1)], bl.HalfNormal(2)),
        (10, 3, [bl.Laplace(0, 0.3)], 1.0),
        (10, 3, [bl.BayesianLasso()], None),
        (10, 3, [bl.Horseshoe()], None),
        (10, 3, [bl.Shrink()], bl.HalfCauchy(1)),
        (5, 12, [bl.Laplace(0, 0.3)], bl.HalfNormal(2)),
        (5, 12, [bl.BayesianLasso(2, 1)], None),
        (5, 12, [bl.Horseshoe()], bl.HalfNormal(2)),
        (12, 4, [bl.Horseshoe(), bl.Normal(1, 2)], bl.HalfNormal(2)),
        (8, 6, [bl.BayesianLasso(), bl.Shrink(), bl.Laplace(0, 1)], bl.HalfCauchy(1)),
    ],
    ids=str,
)
def test_simulation_based_calibration(n, d, priors, noise):
    rng, ranks = np.random.default_rng(0), []
    groups = np.split(np.arange(d), len(priors))
    by_name = {tuple(f"x{j}" for j in group): p for group, p in zip(groups, priors, strict=True)}
    for _ in range(250):
        X, sd = problem(n, d, rng.integers(1 << 30))[0], 1.0
        if isinstance(noise, bl.HalfNormal | bl.HalfCauchy):
            sd = noise.scale * (
                half_cauchy(rng) if noise == bl.HalfCauchy(1) else abs(rng.normal())
            )
        w = np.concatenate(
            [
                [2.0],
                *(slopes_from(p, X[:, g], sd, rng) for g, p in zip(groups, priors, strict=True)),
            ]
        )
        y = with_ones(X) @ w + sd * rng.normal(size=n)
        draws = bl.fit(X, y, prior=by_name, noise=noise, chains=1, draws=400, seed=rng).draws
        W = np.column_stack([draws[name][0] for name in list(draws)[: d + 1]])
        misfit = [np.sum((v @ with_ones(X).T - y) ** 2, axis=-1) for v in (W, w)]
        pairs = [(W[:, 0], w[0]), (W[:, 1], w[1]), (abs(W[:, -1]), abs(w[-1])), misfit]
        pairs += [(draws["noise_sd"], sd)] * (not isinstance(noise, float))
        ranks.append([np.mean(drawn < true) for drawn, true in pairs])
    for column in np.transpose(ranks):
        assert stats.kstest(column, "uniform").pvalue > 0.001


def log_prior_on_grid(prior, W, X):
    """log p(w) for σ = 1, with any hyperparameter integrated out numerically."""
    if isinstance(prior, bl.Laplace):
        return -np.abs(W - prior.mean).sum(axis=1) / prior.scale
    scale = np.exp(np.arange(-9, 7, 0.2))[:, None, None]
    if isinstance(prior, bl.BayesianLasso):
        lengths = np.linalg.norm(X - X.mean(axis=0), axis=0)
        given = np.log(scale) - scale * np.abs(W * lengths)
        weight = 2 * prior.shape * np.log(scale) - prior.rate * scale**2
    else:
        t2 = (W * X.std(axis=0) * np.sqrt(2) / scale) ** 2 / 2
        given = -t2
        if prior == bl.Horseshoe():  # the density is exp(t²/2)·E₁(t²/2), times a constant
            given = np.log(
                np.where(t2 < 500, np.exp(np.minimum(t2, 500)) * special.exp1(t2), 1 / (t2 + 1))
            )
        given, weight = given - np.log(scale), np.log(scale / (1 + scale**2))
    return special.logsumexp(given.sum(axis=2) + weight[:, :, 0], axis=0)


@pytest.mark.parametrize(
    "prior", [bl.Laplace(0.2, 0.15), bl.BayesianLasso(2, 1), bl.Horseshoe(), bl.Shrink()], ids=str
)
def test_two_coefficients_match_numerical_integration(prior):
    X, y = problem(12, 2, seed=5)
    # Points crowd towards zero, where the priors have their spike.
    t = (np.arange(-60, 60) + 0.5) / 60
    W = np.stack(np.meshgrid(3 * t**3, 3 * t**3), axis=-1).reshape(-1, 2)
    residuals = (y - y.mean()) - W @ (X - X.mean(axis=0)).T
    logs = log_prior_on_grid(prior, W, X) - (residuals**2).sum(axis=1) / 2
    mass = special.softmax(logs + np.log(np.outer(t**2, t**2)).ravel())
    mean = mass @ W
    sd = np.sqrt(mass @ (W - mean) ** 2)
    # A Normal prior beside it sends even Shrink to the sampler.
    both = {"*": prior, "Intercept": bl.Normal(sd=1e4)}
    fit = bl.fit(X, y, prior=both, noise=1.0, draws=20_000)
    assert np.all(np.abs(fit.coef[1:] - mean) < 0.02 * sd)
    close(fit.sd[1:] / sd, [1, 1], 0.015)


def test_the_published_lasso_rate_of_the_diabetes_data():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    fit = bl.fit(X, y, prior=bl.BayesianLasso(1, 1.78), draws=10_000)
    expected = [0.279, 0.139, 0.486]  # Park and Casella (2008), JASA 103, 681-686
    np.testing.assert_allclose(
        np.quantile(fit.draws["lasso_rate"], [0.5, 0.025, 0.975]), expected, atol=0.006
    )


@may_warn
@pytest.mark.parametrize("prior", [bl.BayesianLasso(), bl.Horseshoe()], ids=str)
def test_learnt_priors_do_not_depend_on_units(prior):
    X, y = problem(40, 3)
    units = np.array([1e6, 1, 1e-6])
    plain = bl.fit(X, y, prior=prior, draws=5000)
    scaled = bl.fit(X * units, 1e6 * y + 1e9, prior=prior, draws=5000)
    assert np.all(np.abs(scaled.coef[1:] * units / 1e6 - plain.coef[1:]) < 0.06 * plain.sd[1:])
    close(scaled.sd[1:] * units / 1e6 / plain.sd[1:], np.ones(3), 0.04)


@may_warn
def test_a_vague_laplace_prior_is_flat_even_on_nearly_collinear_columns():
    x = np.linspace(1, 2, 40)
    X, y = x[:, None] ** np.arange(1, 8), np.sin(5 * x) + 0.1 * np.cos(x * 999)
    flat, sampled = bl.fit(X, y), bl.fit(X, y, prior=bl.Laplace(scale=1e9), draws=5000)
    assert np.all(np.abs(sampled.coef - flat.coef) < 0.05 * flat.sd)
    close(sampled.sd / flat.sd, np.ones(8), 0.03)


def test_a_billion_rows():
    X, y = problem(50, 3)
    counts = np.full(50, 2e7)
    flat, sampled = (
        bl.fit(X, y, counts=counts),
        bl.fit(X, y, counts=counts, prior=bl.Horseshoe(), noise=bl.HalfNormal(5)),
    )
    assert np.all(np.abs(sampled.coef - flat.coef) < 0.1 * flat.sd)
    close(sampled.noise_sd, flat.noise_sd, 1e-5)


@pytest.mark.parametrize(
    "prior", [bl.Laplace(scale=1), {"x0": bl.Horseshoe(), "*": bl.Laplace(scale=1)}]
)
def test_an_improper_posterior_is_refused_before_sampling(prior):
    with refused("noise"):
        bl.fit(*problem(5, 12), prior=prior)


def test_an_exact_fit_is_its_limit():
    X, _ = problem(20, 2)
    with pytest.warns(bl.BayeslinWarning, match="exact"):
        fit = bl.fit(X, 1 + X @ [2, 3], prior=bl.Horseshoe())
    close(fit.coef, [1, 2, 3])
    assert fit.noise_sd == 0


@pytest.mark.parametrize("shape", [(9, 4), (4, 9)])
def test_rotations_give_the_factor_that_cross_products_would(shape):
    rng, is_tall = np.random.default_rng(0), shape[0] > shape[1]
    A, root = rng.normal(size=shape), rng.uniform(0.1, 10, shape[1])
    B = A * root if is_tall else (A * root).T
    expected = np.linalg.cholesky(np.eye(4) + B.T @ B)
    close(gibbs_kernel._factor_by_rotations(A, root, is_tall), expected)
