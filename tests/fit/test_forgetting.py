"""A discount leaves the noise sd right, and a learnt prior bounded."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bayeslin as bl
from bayeslin.sklearn import BayesianRegressor
from support import close, few_nodes, may_warn, problem, same_posterior, with_ones


def faded_in_steps(verb, formula, data, **options):
    """Three batches of 20 rows, and each row's factor in the end."""
    fit = verb(formula, data[:20], **options).update(data[20:40], discount=0.5)
    return fit.update(data[40:], discount=0.8), np.repeat([0.4, 0.8, 1], 20)


@pytest.mark.parametrize("formula", ["y ~ a + b + g", "y ~ a + b | g", "y ~ 0 + a + b + g"])
def test_the_variance_is_the_residuals_over_what_they_are_expected_to_be(frame, formula):
    frame = frame.assign(g=frame.g.where(frame.index < 45, "red"))
    fit, factors = faded_in_steps(bl.mle, formula, frame, weights="w")
    X = np.column_stack([frame.a, frame.b, pd.get_dummies(frame.g)]) * np.sqrt(frame[["w"]].values)
    residuals = (frame.y - fit.predict(frame)) * np.sqrt(frame.w)
    leverage = np.diag(X @ np.linalg.solve(X.T * factors @ X, X.T))
    expected = factors @ residuals**2 / (factors @ (1 - factors * leverage))
    # Beside absorbed levels, the slopes' share is taken over all the rows, and not within levels.
    close(fit.noise_sd**2, expected, 1e-3 if "|" in formula else 1e-9)


@pytest.mark.parametrize(
    ("verb", "options"),
    [(bl.fit, {}), (bl.mle, {}), (bl.ridge, {"penalty": 1}), (bl.fit, {"prior": bl.Normal(0, 1)})],
    ids=["fit", "mle", "ridge", "normal"],
)
def test_ten_columns_at_a_discount_of_0_95(verb, options):
    X, y = problem(1540, 10)
    fit, sds, is_covered = verb(X[:40], y[:40], **options), [], []
    for i in range(40, len(y)):
        if verb is not bl.ridge and i % 5 == 0:
            lower, upper = fit.predictive(X[i]).interval()[0]
            is_covered.append(lower < y[i] < upper)
        fit = fit.update(X[i], y[i], discount=0.95)
        sds.append(fit.noise_sd)
    assert 0.93 < np.mean(sds) < 1.08  # a posterior mean on 14 degrees of freedom is 4% high
    # These coefficients do not drift, so intervals that allow for it err a little wide.
    assert verb is bl.ridge or 0.95 < np.mean(is_covered) < 0.99


@may_warn
def test_shrunk_slopes_use_only_their_share(tmp_path):
    X, y = problem(1000, 20)
    dense, sds = bl.fit(X[:100], y[:100], prior=bl.Shrink()), []
    for rows in np.split(np.arange(100, 1000), 90):
        dense = dense.update(X[rows], y[rows], discount=0.8)
        sds.append(dense.noise_sd)
    assert 0.95 < np.mean(sds) < 1.08


@may_warn
def test_sparse_rows_forget_as_dense_ones_do():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 260)) * (rng.random((900, 260)) < 0.03)
    y = X @ rng.normal(size=260) + rng.normal(size=900)
    thin, dense = (
        bl.fit(A[:600], y[:600], prior=bl.Shrink()).update(A[600:], y[600:], discount=0.3)
        for A in (sparse.csr_array(X), X)
    )
    assert thin._stats._moments.is_sparse
    close(thin.noise_sd, dense.noise_sd, 0.01)


@may_warn
@pytest.mark.parametrize(
    ("verb", "formula", "options"),
    [
        (bl.fit, "y ~ x | g", {}),
        (bl.mle, "y ~ x | g + t", {}),
        (bl.fit, "y ~ x + (1 | g)", {}),
        (bl.mle, "y ~ x + (1 | g)", {}),
        (bl.fit, "y ~ x + (1 | g)", {"noise": bl.AR1("t", by="g")}),
    ],
)
def test_levels_that_come_and_go(verb, formula, options):
    rng = np.random.default_rng(0)

    def batch(number):
        level, x = np.arange(400) // 4, rng.normal(size=400)
        y = x + 2 * rng.normal(size=100)[level] + rng.normal(size=400)
        return {"y": y, "x": x, "g": level + 100 * number, "t": np.arange(400) % 4}

    fit = verb(formula, batch(0), **options)
    for number in range(1, 7):
        fit = fit.update(batch(number), discount=0.5)
    assert 0.94 < fit.noise_sd < 1.06
    if "(" in formula:
        assert 1.8 < fit.group_table().iloc[0, 0] < 2.2


@pytest.mark.parametrize("noise", [None, 1])
def test_a_column_that_stops_varying_goes_back_to_its_prior(noise, tmp_path):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(20, 2))
    fit = bl.fit(X, X.sum(axis=1) + rng.normal(size=20), prior=bl.Shrink(), noise=noise)
    widths = []
    for step, row in enumerate(rng.normal(size=(600, 2)) * [1, 0]):
        fit = fit.update(row, row[0] + rng.normal(), discount=0.9)
        if step % 100 == 99:
            fit.save(tmp_path / "model.npz")
            fit = bl.load(tmp_path / "model.npz")
            widths.append(np.diff(fit.interval()[2])[0])
    assert 2 < min(widths) < max(widths) < 25


@pytest.mark.parametrize("formula", ["y ~ a + g", "y ~ a + (1 | g)", "y ~ a | g", "y ~ s(a)"])
def test_a_saved_model_remembers_how_far_its_rows_have_faded(frame, formula, tmp_path):
    (fit := faded_in_steps(bl.fit, formula, frame)[0]).save(tmp_path / "model.npz")
    loaded = bl.load(tmp_path / "model.npz")
    same_posterior(loaded, fit)
    same_posterior(loaded.update(frame[:9]), fit.update(frame[:9]))


def test_the_log_posterior_is_still_a_density():
    X, y = problem(30, 1)
    fit = bl.fit(X[:20], y[:20]).update(X[20:], y[20:], discount=0.3)
    factors, A = np.repeat([0.3, 1], [20, 10]), with_ones(X)
    sds = np.linspace(0.2, 8, 2000)
    # Given σ the coefficients are Gaussian, so their integral is the peak's height times a volume.
    volume = 2 * np.pi * sds**2 / np.sqrt(np.linalg.det(A.T * factors @ A))
    density = np.exp(fit.log_posterior(fit.coef, sds)) * volume
    close(density.sum() * (sds[1] - sds[0]), 1, 1e-4)


@pytest.mark.parametrize("prior", [bl.Flat(), bl.Shrink()], ids=repr)
def test_partial_fit_forgets_as_update_does(prior):
    X, y = problem(200, 10)
    stream, fit = BayesianRegressor(prior).fit(X[:40], y[:40]), bl.fit(X[:40], y[:40], prior=prior)
    for rows in np.split(np.arange(40, 200), 40):
        stream.partial_fit(X[rows], y[rows], discount=0.8)
        fit = fit.update(X[rows], y[rows], discount=0.8)
    close(stream.posterior_.noise_sd, fit.noise_sd, 0.02)


@few_nodes
@may_warn
def test_a_group_s_slope_stays_bounded_once_its_column_stops_varying():
    rng, g = np.random.default_rng(0), np.arange(40) % 10

    def batch(z):
        return {"g": g, "z": z, "y": z * (1 + g / 5) + g / 3 + rng.normal(size=40)}

    fit = bl.fit("y ~ z + (1 + z || g)", batch(rng.normal(size=40)), prior=bl.Normal(0, 2))
    for _ in range(8):
        fit = fit.update(batch(np.zeros(40)), discount=0.1)
    assert np.diff(fit.predictive({"z": [1], "g": [1]}, False).interval()) < 60


@pytest.mark.parametrize("noise", [None, 1])
def test_a_discount_does_not_make_tall_rows_wide(noise, tmp_path):
    X, y = problem(200, 10)
    fit = bl.fit(X[:60], y[:60], noise=noise)
    for row, value in zip(X[60:], y[60:], strict=True):
        fit = fit.update(row, value, discount=0.9)
    fit.save(tmp_path / "model.npz")
    root = np.sqrt(np.append(np.full(60, 0.9**140), 0.9 ** np.arange(139, -1, -1)))
    expected = np.linalg.lstsq(with_ones(X) * root[:, None], y * root)[0]
    close(bl.load(tmp_path / "model.npz").coef, expected, 1e-7)
