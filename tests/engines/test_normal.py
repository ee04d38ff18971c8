"""Normal priors: the textbook formulas for a known noise, and integration for an unknown one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats

import bayeslin as bl
import oracles
from support import close, may_warn, problem, problems, refused, warns, with_ones

SHAPES = pytest.mark.parametrize(("n", "d"), [(30, 3), (8, 7), (6, 15), (1, 2)])


def covariance(d):
    root = np.random.default_rng(1).normal(size=(d, d))
    return root @ root.T / d + np.eye(d)


@SHAPES
@pytest.mark.parametrize("intercept", [True, False])
def test_known_noise_equals_the_formulas(n, d, intercept):
    X, y = problem(n, d)
    new = problem(4, d, seed=1)[0]
    mean, cov, noise = np.linspace(-0.3, 0.3, d), covariance(d), 1.3
    design, flat = (with_ones, [0]) if intercept else (np.asarray, [])
    precision = linalg.block_diag(*flat, np.linalg.inv(cov))
    w, V = oracles.gaussian(design(X), y, noise, precision, np.r_[flat, mean])
    options = {"prior": bl.Normal(mean=mean, cov=cov), "noise": noise, "intercept": intercept}

    fit = bl.fit(X, y, **options)
    close(fit.coef, w)
    close(fit.cov, V)
    close(fit.noise_sd, noise)
    close(fit.interval(0.9), np.transpose(stats.norm.interval(0.9, w, np.sqrt(np.diag(V)))))
    close(bl.map_estimate(X, y, **options).coef, w)

    variance = np.diag(design(new) @ V @ design(new).T)
    close(fit.predict(new), design(new) @ w)
    close(fit.predictive(new).sd, np.sqrt(noise**2 + variance))
    close(fit.predictive(new, weights=4).sd, np.sqrt(noise**2 / 4 + variance))
    close(fit.predictive(new, include_noise=False).sd, np.sqrt(variance))


@SHAPES
def test_a_joint_prior_with_the_intercept_and_its_evidence(n, d):
    X, y = problem(n, d)
    A, weights = with_ones(X), np.linspace(0.5, 2, n)
    mean, cov = np.full(d + 1, 0.2), covariance(d + 1)
    names = ("Intercept", *(f"x{j}" for j in range(d)))
    prior = {names[::-1]: bl.Normal(mean=mean, cov=cov[::-1, ::-1])}
    fit = bl.fit(X, y, prior=prior, noise=1.3, weights=weights)

    root = np.sqrt(weights)
    w, V = oracles.gaussian(A * root[:, None], y * root, 1.3, np.linalg.inv(cov), mean)
    marginal = stats.multivariate_normal(A @ mean, A @ cov @ A.T + np.diag(1.3**2 / weights))
    close(fit.coef, w)
    close(fit.cov, V)
    close(fit.log_evidence, marginal.logpdf(y))


def test_a_flat_prior_with_known_noise():
    X, y = problem()
    w, V = oracles.gaussian(with_ones(X), y, 0.8, np.zeros((4, 4)))
    fit = bl.fit(X, y, noise=0.8)
    close(fit.coef, w)
    close(fit.cov, V)
    assert fit.log_evidence is None


@pytest.mark.parametrize(
    ("prior", "mean", "sd"),
    [
        (bl.Normal(sd=3), 0, [np.inf, 3, 3, 3, 3]),
        (bl.Normal(mean=[2, -1, 0, 1], sd=[1, 2, 3, 4]), [0, 2, -1, 0, 1], [np.inf, 1, 2, 3, 4]),
        ({"a": bl.Normal(2, 0.5)}, [0, 2, 0, 0, 0], [np.inf, 0.5, np.inf, np.inf, np.inf]),
        ({"g": bl.Normal(sd=2)}, 0, [np.inf, np.inf, np.inf, 2, 2]),
        ({"g[T.red]": bl.Normal(sd=2), "*": bl.Normal(sd=3)}, 0, [np.inf, 3, 3, 3, 2]),
        ({"*": bl.Normal(sd=3), "b": bl.Flat()}, 0, [np.inf, 3, np.inf, 3, 3]),
        ({"Intercept": bl.Normal(sd=2)}, 0, [2, np.inf, np.inf, np.inf, np.inf]),
    ],
    ids=["all", "vectors", "coefficient", "term", "the rest", "one flat", "intercept"],
)
def test_priors_by_name(prior, mean, sd, frame):
    A = with_ones(np.c_[frame.a, frame.b, frame.g == "green", frame.g == "red"])
    w, V = oracles.gaussian(A, frame.y.to_numpy(), 1, np.diag(np.power(sd, -2.0)), mean)
    fit = bl.fit("y ~ a + b + g", frame, prior=prior, noise=1)
    close(fit.coef, w)
    close(fit.cov, V)
    assert (fit.log_evidence is None) == np.isinf(sd[1:]).any()


NOISES = {
    "unknown": (None, lambda sigma: -np.log(sigma)),
    "flat": (bl.Flat(), np.zeros_like),
    "half-normal": (bl.HalfNormal(2), stats.halfnorm(scale=2).logpdf),
    "half-Cauchy": (bl.HalfCauchy(0.5), stats.halfcauchy(scale=0.5).logpdf),
}


@pytest.mark.parametrize(
    ("noise", "n", "d", "flat"),
    [
        *((noise, 20, 3, flat) for noise in NOISES for flat in (0, 1, 2, 4)),
        ("half-normal", 8, 12, 1),
        ("half-Cauchy", 8, 12, 0),
    ],
)
def test_unknown_noise_equals_integration(noise, n, d, flat):
    X, y = problem(n, d)
    names = ("Intercept", *(f"x{j}" for j in range(d)))[flat:]
    cov = covariance(len(names)) if names else np.empty((0, 0))
    prior = {names: bl.Normal(mean=0.2, cov=cov)} if names else bl.Flat()
    fit = bl.fit(X, y, prior=prior, noise=NOISES[noise][0])
    expected = oracles.normal(with_ones(X), y, 0.2, cov, NOISES[noise][1])

    close(fit.coef, expected.coef, 1e-6)
    close(fit.cov, expected.cov, 1e-6)
    close(fit.noise_sd, expected.noise_sd, 1e-6)
    law = expected.law(np.r_[1, X[0] + 1])
    close(fit.predictive(X[:1] + 1).interval(), [[law.quantile(0.025), law.quantile(0.975)]], 1e-6)
    if flat > 1:
        assert fit.log_evidence is None
    elif noise != "flat":
        assert fit.log_evidence == pytest.approx(expected.log_evidence, abs=1e-6)


def test_no_rows_give_the_prior_itself():
    prior = {"Intercept": bl.Normal(1, 2), "x": bl.Normal(-3, 0.5)}
    fit = bl.fit("y ~ x", {"y": np.empty(0), "x": np.empty(0)}, prior=prior, noise=1.5)
    assert fit.n == 0
    close(fit.coef, [1, -3])
    close(fit.cov, np.diag([4, 0.25]))
    close(fit.predictive({"x": [2.0]}).sd, [np.sqrt(4 + 4 * 0.25 + 1.5**2)])
    assert fit.log_evidence == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("noise", [None, "known"])
def test_a_prior_that_contradicts_the_data_is_reported_with_both_figures(noise):
    """The data say 3.18 ± 0.07, exactly."""
    X, residual = problem(100, 1)
    residual -= with_ones(X) @ oracles.least_squares(with_ones(X), residual)
    sigma = 0.07 * X.std() * 10
    data = {"x": X[:, 0], "y": 3.18 * X[:, 0] + residual * sigma / residual.std(ddof=2)}
    with warns(r"3\.18") as caught:
        fit = bl.fit("y ~ x", data, prior={"x": bl.Normal(2, 0.1)}, noise=noise and sigma)
    assert "0.07" in str(caught[0].message)
    assert "0.1" in str(caught[0].message)
    assert "3.18" in str(fit)


@given(problems, st.floats(0.1, 10), st.floats(8, 1000), st.sampled_from([-1, 1]))
def test_only_a_prior_far_from_the_data_is_reported(data, width, distance, side):
    X, y = data
    estimate = bl.mle(X, y)
    centre, stderr = estimate.coef[1], estimate.stderr[1]
    gap = side * np.hypot(stderr, width * stderr)
    with warns("x0"):
        bl.fit(X, y, prior={"x0": bl.Normal(centre + distance * gap, width * stderr)})
    bl.fit(X, y, prior={"x0": bl.Normal(centre + gap, width * stderr)})  # a warning would raise


@may_warn
def test_both_modes_are_found_when_prior_and_data_disagree():
    """Either the noise is small and the prior wrong, or the noise is large and the prior right."""
    X, y = problem(12, 1)
    y = 5 * X[:, 0] + 0.1 * y
    fit = bl.fit(X, y, prior=bl.Normal(sd=0.52))
    expected = oracles.normal(with_ones(X), y, 0, [[0.52**2]], NOISES["unknown"][1])
    close(fit.coef, expected.coef, 1e-6)
    close(fit.cov, expected.cov, 1e-6)


@pytest.mark.parametrize(
    ("make", "word"),
    [
        (lambda: {"prior": bl.Normal(sd=-1)}, "sd"),
        (lambda: {"prior": bl.Normal(sd=np.nan)}, "sd"),
        (lambda: {"prior": bl.Normal(sd=[1, 2])}, None),
        (lambda: {"prior": bl.Normal(mean=np.inf, sd=1)}, "mean"),
        (lambda: {"prior": bl.Normal()}, "sd"),
        (lambda: {"prior": bl.Normal(sd=1, cov=np.eye(3))}, "cov"),
        (lambda: {"prior": bl.Normal(cov=np.eye(2))}, None),
        (lambda: {"prior": bl.Normal(cov=np.diag([1, -1, 1]))}, "cov"),
        (lambda: {"prior": bl.Normal(cov=np.triu(np.ones((3, 3))))}, "cov"),
        (lambda: {"prior": {"x11": bl.Normal(sd=1)}}, "x11"),
        (lambda: {"prior": {"x0": bl.Normal(sd=1), ("x0", "x1"): bl.Normal(sd=1)}}, "x0"),
        (lambda: {"prior": 3}, "prior"),
        (lambda: {"noise": -1}, "noise"),
        (lambda: {"noise": 0}, "noise"),
        (lambda: {"noise": "large"}, "noise"),
        (lambda: {"noise": bl.HalfNormal(-1)}, "scale"),
        (lambda: {"noise": bl.HalfCauchy(0)}, "scale"),
    ],
)
def test_bad_priors_are_refused(make, word):
    with refused(word):
        bl.fit(*problem(), **make())


def test_a_prior_that_covers_nothing_is_refused():
    with refused("Intercept"):
        bl.fit("z ~ 1", {"z": [1.0, 2, 4]}, prior=bl.Normal(sd=1), noise=1)
