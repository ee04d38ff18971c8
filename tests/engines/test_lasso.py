"""The lasso, the elastic net, paths, and the mode under Laplace priors."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import ElasticNet, Ridge

import bayeslin as bl
from bayeslin._engines.penalised import descent
from support import SIX, close, problem, problems, reference, refused, warns, with_ones


def design(kind, seed):
    rng = np.random.default_rng(seed)
    shapes = {"wide": (30, 400), "square": (40, 40), "wide copies": (25, 300), "signs": (8, 300)}
    n, d = shapes.get(kind, (120, 24))
    X = rng.normal(size=(n, d)) + rng.normal(size=(n, 1)) + rng.uniform(-3, 3, d)
    if kind.endswith("copies"):
        X[:, d // 2 :] = X[:, : d // 2] * rng.choice([-1, 1, 1, 2], d // 2)
    elif kind == "sums":
        X[:, 12:] = (X[:, :12] + np.roll(X[:, :12], 1, axis=1)) / 2
    elif kind == "signs":  # full of ties
        X = rng.choice([-1.0, 1.0], (n, d))
    elif kind == "units":
        X *= 10 ** rng.uniform(-4, 4, d)
    elif kind == "powers":
        X = rng.uniform(0, 1, (n, 1)) ** np.arange(1, d + 1)
    elif kind.startswith("near"):
        X[:, 8:] = np.tile(X[:, :8], 2) + float(kind.split()[1]) * rng.normal(size=(n, 16))
    y = 2 + X[:, :5] / X[:, :5].std(axis=0) @ rng.normal(size=5) + rng.normal(size=n)
    return X[:, rng.permutation(d)], y


NEAR = [f"near 1e-{digits}" for digits in (2, 4, 6, 7, 8, 10, 13)]
KINDS = ["tall", "wide", "square", "copies", "wide copies", "sums", "signs", "units", "powers"]


def violation(X, y, penalty, coef, l1_ratio=1.0):
    """The worst breach of the optimality conditions, from the rows."""
    w, centred = coef[1:], X - X.mean(axis=0)
    slope = centred.T @ (y - y.mean() - centred @ w) - penalty * (1 - l1_ratio) * w
    bound = penalty * l1_ratio
    return np.where(w == 0, np.abs(slope) - bound, np.abs(slope - bound * np.sign(w))).max()


def by_sklearn(X, y, penalty, l1_ratio=1.0, intercept=True, weights=None):
    total = len(y) if weights is None else weights.sum()
    fit = ElasticNet(
        penalty / total, l1_ratio=l1_ratio, fit_intercept=intercept, tol=1e-14, max_iter=10**6
    ).fit(X, y, sample_weight=weights)
    return np.append(fit.intercept_, fit.coef_) if intercept else fit.coef_


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
@pytest.mark.parametrize("kind", KINDS + NEAR)
def test_every_point_of_a_path_is_optimal(kind, l1_ratio):
    for seed in range(3):
        X, y = design(kind, seed)
        path = bl.lasso_path(X, y, l1_ratio=l1_ratio)
        for penalty, coef in zip(path.penalties, path.coefs, strict=True):
            assert violation(X, y, penalty, coef, l1_ratio) <= 1e-8 * path.penalties[0] * l1_ratio
        close(path.coefs[:, 0] + path.coefs[:, 1:] @ X.mean(axis=0), np.full(100, y.mean()))


@pytest.mark.parametrize("share", [0.3, 1e-3, 1e-6])
@pytest.mark.parametrize("kind", KINDS + NEAR)
def test_one_penalty_is_optimal_in_any_column_order(kind, share):
    X, y = design(kind, 7)
    top = np.abs((X - X.mean(axis=0)).T @ y).max()
    for columns in X, X[:, ::-1]:
        fit = bl.lasso(columns, y, penalty=share * top)
        assert violation(columns, y, share * top, fit.coef) <= 1e-8 * top
        assert np.count_nonzero(fit.coef) <= len(y)


@pytest.mark.parametrize("l1_ratio", [0.1, 1e-3])
def test_a_wide_elastic_net_may_keep_more_slopes_than_rows(l1_ratio):
    X, y = problem(20, 1500)
    path = bl.lasso_path(X, y, l1_ratio=l1_ratio)
    assert np.count_nonzero(path.coefs[-1]) > 40
    for penalty, coef in zip(path.penalties, path.coefs, strict=True):
        assert violation(X, y, penalty, coef, l1_ratio) <= 1e-8 * path.penalties[0] * l1_ratio


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.3])
@pytest.mark.parametrize("shape", [(60, 8), (20, 300)])
def test_equals_scikit_learn_with_the_same_zeros(shape, l1_ratio, intercept):
    X, y = problem(*shape)
    weights = np.linspace(0.5, 3, len(y))
    fit = bl.lasso(X, y, penalty=25, l1_ratio=l1_ratio, intercept=intercept, weights=weights)
    expected = by_sklearn(X, y, 25, l1_ratio, intercept, weights)
    close(fit.coef, expected, 1e-8)
    assert_array_equal(fit.coef == 0, expected == 0)
    close(fit.predict(X), (with_ones(X) if intercept else X) @ expected, 1e-8)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.3])
def test_standardize_penalises_unit_sd_columns(l1_ratio):
    X, y = design("units", 0)
    sd = X.std(axis=0)
    fit = bl.lasso(X, y, penalty=10, standardize=True, l1_ratio=l1_ratio)
    close(fit.coef * np.append(1, sd), by_sklearn(X / sd, y, 10, l1_ratio), 1e-8)


def test_prostate_table_3_3():
    folder, published = reference("prostate", "published.json")
    data, terms = pd.read_csv(folder / "prostate.csv"), published["terms"][1:]
    data[terms] = (data[terms] - data[terms].mean()) / data[terms].std()
    train, test = data[data.train == "T"], data[data.train == "F"]
    fit = bl.lasso("lpsa ~ " + " + ".join(terms), train, penalty=14.0, standardize=True)
    table = published["table_3_3"]
    # The book prints three decimals, and no penalty: 14.0 is itself matched to three digits.
    assert_allclose(fit.coef, table["lasso"], rtol=0, atol=0.001)
    assert_array_equal(fit.coef == 0, np.array(table["lasso"]) == 0)
    error = np.mean((test.lpsa - fit.predict(test)) ** 2)
    assert error == pytest.approx(table["test_error"]["lasso"], abs=0.001)


@pytest.mark.parametrize(("shape", "depth"), [((50, 6), 1e-4), ((10, 30), 1e-2)])
def test_the_default_path_starts_where_the_first_slope_does(shape, depth):
    X, y = problem(*shape)
    path, top = bl.lasso_path(X, y), np.abs((X - X.mean(axis=0)).T @ y).max()
    assert_allclose(path.penalties, np.geomspace(top, depth * top, 100), rtol=1e-12)
    assert not path.coefs[0, 1:].any()
    assert path.coefs[1, 1:].any()
    assert isinstance(path, bl.PenaltyPath)
    assert path.names[:2] == ["Intercept", "x0"]
    assert "Lasso path" in repr(path)


@pytest.mark.parametrize(("path", "verb"), [(bl.lasso_path, bl.lasso), (bl.ridge_path, bl.ridge)])
def test_a_path_keeps_the_order_of_its_penalties(path, verb, frame):
    penalties = [3.0, 1e6, 0.0, 40.0, 3.0]
    result = path("y ~ a + b + g", frame, penalties=penalties, standardize=True, counts="w")
    assert_array_equal(result.penalties, penalties)
    for penalty, coef in zip(penalties, result.coefs, strict=True):
        close(
            coef, verb("y ~ a + b + g", frame, penalty=penalty, standardize=True, counts="w").coef
        )


@pytest.mark.parametrize("shape", [(40, 5), (10, 30)])
def test_ridge_path_equals_scikit_learn(shape):
    X, y = problem(*shape)
    path = bl.ridge_path(X, y)
    assert path.coefs.shape == (100, shape[1] + 1)
    for penalty, coef in zip(path.penalties[::11], path.coefs[::11], strict=True):
        fit = Ridge(penalty, solver="svd").fit(X, y)
        close(coef, np.append(fit.intercept_, fit.coef_))
    close(bl.lasso_path(X, y, l1_ratio=0).coefs, path.coefs)


@pytest.mark.parametrize("verb", [bl.lasso_path, bl.ridge_path])
def test_nothing_to_explain_or_to_explain_it_with(verb):
    X, y = problem()
    assert_array_equal(verb(X, np.full(30, 0.1)).coefs[:, 1:], 0)
    close(verb("y ~ 1", {"y": y}).coefs, np.full((100, 1), y.mean()))
    close(verb(X[:1], y[:1]).coefs[-1], [y[0], 0, 0, 0])
    X[:, 1] = 0.1
    assert_array_equal(verb(X, y, standardize=True).coefs[:, 2], 0)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.4])
def test_noise_sd_counts_the_effective_coefficients(l1_ratio):
    X, y = problem(40, 8)
    fit = bl.lasso(X, y, penalty=12, l1_ratio=l1_ratio)
    nudged = (bl.lasso(X, y + 1e-6 * e, penalty=12, l1_ratio=l1_ratio) for e in np.eye(40))
    trace = sum((other.predict(X) - fit.predict(X))[i] for i, other in enumerate(nudged)) / 1e-6
    close(fit.noise_sd, np.sqrt(np.sum((y - fit.predict(X)) ** 2) / (40 - trace)), 1e-6)


def test_a_solution_that_is_not_optimal_is_not_returned(monkeypatch):
    monkeypatch.setattr(descent, "descend", lambda *arguments: arguments[-1].fill(0))
    with refused("optimum"):
        bl.lasso(*problem(), penalty=1)


def test_origins_move_only_the_intercept():
    x, y = SIX["x"][:, None], SIX["y"]
    for X, shifted in (x + 1.7e9, y), (x, y + 100):
        close(bl.lasso(X, shifted, penalty=1).coef[1], 17 / 17.5, 1e-12)


@given(problems)
def test_units_dtype_and_storage_do_not_matter(data):
    X, y = np.round(4 * data[0]), data[1]
    expected, units = bl.lasso(X, y, penalty=3, standardize=True).coef, 1e6 ** np.arange(X.shape[1])
    for same in X.astype(np.int16), np.asfortranarray(X, np.float32), sparse.csr_array(X):
        close(bl.lasso(same, y, penalty=3, standardize=True).coef, expected)
    rescaled = bl.lasso(X * units, y * 1e-9, penalty=3e-9, standardize=True).coef
    close(rescaled * np.append(1, units) * 1e9, expected)


@given(problems)
def test_counts_are_copies_and_updates_are_the_batch_fit(data):
    X, y = data
    counts, options = np.arange(len(y)) % 3, {"penalty": 4, "standardize": True, "l1_ratio": 0.8}
    copies = bl.lasso(X.repeat(counts, axis=0), y.repeat(counts), **options)
    counted = bl.lasso(X, y, counts=counts, **options)
    close(counted.coef, copies.coef)
    close(counted.noise_sd, copies.noise_sd)
    fit = bl.lasso(bl.sufficient_stats(X[:2], y[:2]), **options)
    for i in range(2, len(y)):
        fit = fit.update(X[i : i + 1], y[i : i + 1])
    close(fit.coef, bl.lasso(X, y, **options).coef)


def mode_by_enumeration(A, y, noise, mean, precision, rate):
    """Solve for every pattern of signs about the Laplace means, and keep the best."""
    H, g, kinked = A.T @ A / noise**2 + precision, A.T @ (y - A @ mean) / noise**2, rate > 0
    candidates = []
    for pattern in itertools.product([-1, 0, 1], repeat=kinked.sum()):
        signs, w = np.ones(len(g)), np.zeros(len(g))
        signs[kinked] = pattern
        free = signs != 0
        w[free] = np.linalg.lstsq(H[np.ix_(free, free)], (g - rate * signs)[free])[0]
        candidates.append(w)
    return mean + min(candidates, key=lambda w: w @ H @ w / 2 - g @ w + rate @ np.abs(w))


@pytest.mark.filterwarnings("ignore:The prior contradicts")
@pytest.mark.parametrize("n", [40, 3])
@pytest.mark.parametrize("on_intercept", ["flat", "normal", "laplace"])
def test_laplace_mode_beside_flat_and_normal_priors(on_intercept, n):
    X, y = problem(n, 8, seed=n)
    cov = 0.5 * np.eye(4) + 0.2
    prior = {
        ("x3", "x0", "x5"): bl.Laplace([0.3, -0.2, 0], [0.02, 0.5, 2]),
        ("x1", "x4", "x6", "x7"): bl.Normal(0.1, cov=cov),
    }
    mean, rate, precision = np.zeros(9), np.zeros(9), np.zeros((9, 9))
    mean[[4, 1, 6]], rate[[4, 1, 6]] = [0.3, -0.2, 0], [50, 2, 0.5]
    mean[[2, 5, 7, 8]], precision[np.ix_([2, 5, 7, 8], [2, 5, 7, 8])] = 0.1, np.linalg.inv(cov)
    if on_intercept == "normal":
        prior["Intercept"], mean[0], precision[0, 0] = bl.Normal(2, 0.5), 2, 4
    elif on_intercept == "laplace":
        prior["Intercept"], mean[0], rate[0] = bl.Laplace(2, 1), 2, 1

    fit = bl.map_estimate(X, y, prior=prior, noise=1.5)
    expected = mode_by_enumeration(with_ones(X), y, 1.5, mean, precision, rate)
    close(fit.coef, expected)
    assert fit.coef[4] == 0.3
    close(fit.predict(X), with_ones(X) @ expected)
    nudged = (bl.map_estimate(X, y + 1e-6 * e, prior=prior, noise=1.5) for e in np.eye(n))
    trace = sum((other.predict(X) - fit.predict(X))[i] for i, other in enumerate(nudged)) / 1e-6
    close(fit.noise_sd, np.sqrt(np.sum((y - fit.predict(X)) ** 2) / (n - trace)), 1e-5)


@pytest.mark.parametrize("shape", [(50, 5), (15, 300)])
def test_the_laplace_mode_is_the_lasso_at_noise_variance_over_scale(shape, tmp_path):
    X, y = problem(*shape)
    fit = bl.map_estimate(X, y, prior=bl.Laplace(scale=0.5), noise=2)
    close(fit.coef, by_sklearn(X, y, 8), 1e-8)
    fit.save(tmp_path / "fit.npz")
    assert str(bl.load(tmp_path / "fit.npz")) == str(fit)


def test_the_laplace_mode_of_a_mean_is_soft_thresholded():
    fit = bl.map_estimate("y ~ 1", SIX, prior={"Intercept": bl.Laplace(0, 1)}, noise=2)
    close(fit.coef, [SIX["y"].mean() - 2**2 / 6])


def test_dependent_flat_columns_beside_a_laplace_prior_are_named():
    data, prior = SIX | {"u": 1 - SIX["z"]}, {"x": bl.Laplace(scale=1)}
    with warns("'u'"):
        fit = bl.map_estimate("y ~ z + u + x", data, prior=prior, noise=1)
    close(fit.coef[[0, 1, 3]], bl.map_estimate("y ~ z + x", data, prior=prior, noise=1).coef)


def test_with_no_rows_the_mode_is_the_priors():
    prior = {"Intercept": bl.Normal(1, 1), "*": bl.Laplace([2, 3], 1)}
    close(bl.map_estimate(np.zeros((0, 2)), np.zeros(0), prior=prior, noise=1).coef, [1, 2, 3])


@pytest.mark.parametrize(
    ("verb", "options", "pattern"),
    [
        (bl.lasso, {"penalty": -1}, "penalty"),
        (bl.lasso, {"penalty": "best"}, "number or 'cv'"),
        (bl.lasso, {"l1_ratio": 1.5}, "l1_ratio"),
        (bl.lasso, {"penalty": 1, "weights": np.zeros(30)}, "no rows"),
        (bl.lasso_path, {"penalties": []}, "penalties"),
        (bl.lasso_path, {"penalties": [1, np.nan]}, "penalties"),
        (bl.ridge_path, {"penalties": [1, -1]}, "penalties"),
        (bl.map_estimate, {"prior": bl.Laplace(scale=1)}, "noise="),
    ],
)
def test_bad_arguments_are_refused(verb, options, pattern):
    with refused(pattern):
        verb(*problem(), **options)
