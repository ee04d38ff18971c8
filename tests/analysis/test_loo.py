"""Leave-one-out, against actually leaving each row out."""

import numpy as np
import pytest

import bayeslin as bl
import oracles
from support import close, may_warn, problem, refused, warns, with_ones


def refits(X, y, counts=None, weights=None, **options):
    """The mean, log density and cdf of each row, from a fit without one copy of it."""
    n, results = len(y), []
    counts, weights = (np.ones(n) if v is None else v for v in (counts, weights))
    for i in range(n):
        fewer = counts - (np.arange(n) == i) * min(counts[i], 1)
        fit = bl.fit(X, y, counts=fewer, weights=weights, **options)
        law = fit.predictive(X[[i]], weights=weights[i])
        results.append([law.mean[0], law.logpdf(y[i])[0], law.cdf(y[i])[0]])
    return np.transpose(results)


def agrees(result, expected, tol=1e-8):
    mean, logpdf, pit = expected
    close(result.mean, mean, tol, scale=1)  # the noise's sd
    close(result.logpdf, logpdf, tol)
    close(result.pit, pit, tol, scale=np.sqrt(pit * (1 - pit)))


@may_warn
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((25, 3), {}),
        ((25, 3), {"intercept": False}),
        ((25, 3), {"noise": 0.7}),
        ((25, 3), {"noise": bl.Flat()}),
        ((25, 3), {"prior": bl.Normal(1, 0.5), "noise": 0.7}),
        ((25, 3), {"prior": {"Intercept": bl.Normal(0, 2), "x1": bl.Normal(0, 1)}, "noise": 0.7}),
        ((25, 3), {"prior": bl.Normal(1, 0.5)}),
        ((10, 30), {"prior": bl.Normal(0, 1), "noise": 0.7}),
        ((10, 300), {"prior": bl.Normal(0, 1), "noise": 0.7}),
        ((10, 30), {"prior": bl.Normal(0, 0.3), "noise": bl.HalfNormal(2)}),
    ],
    ids=str,
)
def test_it_equals_refits(shape, options, weighted):
    X, y = problem(*shape)
    rows = {}
    if weighted:
        rng = np.random.default_rng(1)
        rows = {"weights": rng.uniform(0.2, 3, len(y))}
        if shape[0] > shape[1]:
            rows["counts"] = rng.choice([0.5, 1, 3], len(y))
    result = bl.loo(bl.fit(X, y, **options, **rows), X, y, **rows)
    expected = refits(X, y, **options, **rows)
    agrees(result, expected)
    counts = rows.get("counts", np.ones(len(y)))
    close(result.elpd, counts @ expected[1])
    close(
        result.se,
        np.sqrt(
            counts.sum() * np.cov(expected[1], aweights=counts, ddof=0) / (1 - 1 / counts.sum())
        ),
    )
    close(result.rmse, np.sqrt(np.average((y - expected[0]) ** 2, weights=counts)))


@pytest.mark.parametrize("noise", [None, 1.5])
@pytest.mark.parametrize(("n", "d", "outlier"), [(12, 3, 0), (8, 15, 0), (40, 3, 300)])
def test_shrink_equals_refits_with_the_scaling_held(n, d, outlier, noise):
    X, y = problem(n, d)
    y = y + 5 * X[:, 0] + outlier * (np.arange(n) == 0)
    result = bl.loo(bl.fit(X, y, prior=bl.Shrink(), noise=noise), X, y)
    for i in range(8):
        others = np.arange(n) != i
        law = oracles.shrink(with_ones(X)[others], y[others], noise=noise, scales=X.std(axis=0))
        assert result.mean[i] == pytest.approx(with_ones(X)[i] @ law.coef, rel=1e-7)
        whole = oracles.shrink(with_ones(X), y, noise=noise)
        assert result.logpdf[i] == pytest.approx(whole.log_evidence - law.log_evidence, rel=1e-7)


@may_warn
def test_a_gross_outlier_moves_the_noise_off_the_grid():
    X, y = problem(60, 2)
    y[3] += 1000
    options = {"prior": bl.Normal(0, 5)}
    result = bl.loo(bl.fit(X, y, **options), X, y)
    whole = bl.fit(X, y, **options)
    without = bl.fit(np.delete(X, 3, 0), np.delete(y, 3), **options)
    close(result.mean[3], without.predict(X[[3]])[0], 1e-8)
    close(result.logpdf[3], whole.log_evidence - without.log_evidence, 1e-8)


def test_importance_sampling_agrees_with_the_exact_answer():
    X, y = problem(60, 2)
    sampled = bl.loo(bl.fit(X, y, prior=bl.Laplace(scale=1e4), draws=5000), X, y)
    agrees(sampled, refits(X, y), 0.02)


def test_importance_sampling_says_when_it_fails():
    X, y = problem(30, 2)
    y[0] += 100
    with warns("Pareto"):
        bl.loo(bl.fit(X, y, prior=bl.Laplace(scale=1e4)), X, y)


@may_warn
@pytest.mark.parametrize("prior", [None, {"a": bl.Shrink()}, {"a": bl.Laplace(scale=9)}])
def test_rows_of_leverage_one_and_dropped_rows_are_nan(frame, prior):
    frame.loc[5, "g"], frame.loc[9, "a"] = "only", np.nan
    result = bl.loo(bl.fit("y ~ a + g", frame, prior=prior), frame)
    assert np.flatnonzero(np.isnan(result.logpdf)).tolist() == [5, 9]
    assert result.n_undefined == 1
    close(result.elpd, np.nansum(result.logpdf))
    assert "leverage 1" in str(result)


def test_a_weights_column_is_remembered(frame, tmp_path):
    bl.fit("y ~ a", frame, weights="w").save(tmp_path / "model.npz")
    expected = refits(frame[["a"]].to_numpy(), frame["y"].to_numpy(), weights=frame["w"].to_numpy())
    agrees(bl.loo(bl.load(tmp_path / "model.npz"), frame), expected)


def test_other_rows_are_refused(frame):
    fit = bl.fit("y ~ a", frame)
    for other in frame[:50], frame.assign(y=frame["y"][::-1].to_numpy()):
        with refused("not the rows"):
            bl.loo(fit, other)
    with refused("posterior"):
        bl.loo(bl.mle("y ~ a", frame), frame)


def test_a_prior_so_narrow_that_its_squares_underflow_leaves_the_intercept_alone():
    X, y = problem()
    X = X * 1e-80
    with warns("prior contradicts the data"):
        fit = bl.fit(X, y, prior=bl.Normal(0, 1e-80), noise=1)
    narrow = bl.loo(fit, X, y)
    residuals = (y - y.mean()) * len(y) / (len(y) - 1)
    variance = 1 + 1 / (len(y) - 1)
    close(narrow.elpd, -np.sum(np.log(2 * np.pi * variance) + residuals**2 / variance) / 2)
