"""The four decompositions, against hat matrices, brute force and each other."""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LinearRegression
from sklearn.tree import ExtraTreeRegressor

import bayeslin as bl
from support import close, problem, refused, seeds, with_ones

TERMS = "bias2", "variance", "noise_variance", "total"
PENALTIES = [0, 0.3, 5, 200]
X, Y = problem()
X_TEST, Y_TEST = problem(20, seed=1)


class Ridge:
    """Least squares on rows padded with the penalty. At 0, it is the fit of least length."""

    def __init__(self, penalty=0.0):
        self.penalty = penalty

    def fit(self, X, y):
        d, self.centre, self.level = X.shape[1], X.mean(axis=0), y.mean(axis=0)
        padded = np.vstack([X - self.centre, self.penalty**0.5 * np.eye(d)])
        self.slopes = np.linalg.pinv(padded, rcond=1e-10)[:, : len(X)] @ (y - self.level)
        return self

    def predict(self, X):
        return self.level + (X - self.centre) @ self.slopes


def curved(X):
    X = np.asarray(X)
    return np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 4


def line(X):
    return 1 + 2 * X[:, 0]


def normal_inputs(n, rng):
    return rng.normal(size=(n, 3))


def same_terms(actual, expected, tol=1e-9):
    close(*([getattr(result, term) for term in TERMS] for result in (actual, expected)), tol)


exact = partial(bl.exact_bias_variance, noise=0.7, penalties=PENALTIES)
simulate = partial(bl.simulate_bias_variance, noise=0.7, n=30, repeats=5)
bootstrap = partial(bl.bootstrap_bias_variance, repeats=5)


@pytest.mark.parametrize("on_test", [False, True])
@pytest.mark.parametrize("kind", ["tall", "dependent", "wide"])
def test_exact_matches_the_hat_matrix(kind, on_test):
    train, test = (problem(n, 40 if kind == "wide" else 5, seed=n)[0] for n in (15, 9))
    if kind == "dependent":
        train[:, 3], train[:, 4] = train[:, 0] - train[:, 1], 7
    options = {"X_test": test, "truth_test": curved(test)} if on_test else {}
    result, at = exact(train, curved(train), **options), test if on_test else train
    hats = np.array([Ridge(p).fit(train, np.eye(15)).predict(at) for p in PENALTIES])
    close(result.bias2, np.mean((hats @ curved(train) - curved(at)) ** 2, axis=1), scale=1e-15)
    close(result.variance, 0.49 * np.sum(hats**2, axis=(1, 2)) / len(at))
    close(result.noise_variance, [0.49] * 4)
    close(result.total, result.bias2 + result.variance + 0.49)


@pytest.mark.parametrize("penalty", [0, 20])
def test_exact_agrees_with_simulation_at_fixed_inputs(penalty):
    expected = exact(X, curved(X), penalties=penalty, X_test=X_TEST, truth_test=curved(X_TEST))
    learner = partial(bl.ridge, penalty=penalty)
    result = simulate(learner, lambda n, rng: X, curved, repeats=500, X_test=X_TEST)
    for term in "bias2", "variance", "total":
        assert abs(getattr(result, term) - getattr(expected, term)) < 3 * result.stderr[term]
        assert result.stderr[term] < 0.06 * getattr(expected, term)


def test_terms_sum_to_a_measured_test_loss():
    rng = np.random.default_rng(5)
    y, y_test = (curved(x)[:, None] + rng.normal(0, 0.7, (len(x), 20_000)) for x in (X, X_TEST))
    losses = np.mean((Ridge(5).fit(X, y).predict(X_TEST) - y_test) ** 2, axis=0)
    result = exact(X, curved(X), penalties=5, X_test=X_TEST, truth_test=curved(X_TEST))
    assert abs(result.total - losses.mean()) < 3 * losses.std() / len(losses) ** 0.5


def test_a_correct_model_has_no_bias_and_variance_k_over_n():
    result = exact(X, line(X), noise=2, penalties=0)
    assert (result.bias2, result.noise_variance, result.penalties) == (0, 4, 0)
    assert result.variance == pytest.approx(4 * 4 / 30, rel=1e-12)
    assert all(type(getattr(result, term)) is float for term in TERMS)


def test_the_origin_changes_nothing():
    train, test = np.round(X * 8), np.round(X_TEST * 8)
    near, far = (
        exact(train + shift, curved(X), X_test=test + shift, truth_test=curved(X_TEST))
        for shift in (0, 1.7e9)
    )
    same_terms(far, near)


@given(seeds, st.floats(0.1, 100))
def test_bias_never_silently_includes_noise(seed, noise):
    rng = np.random.default_rng(seed)
    train, test = normal_inputs(400, rng), normal_inputs(1000, rng)
    y, y_test = (line(x) + rng.normal(0, noise, len(x)) for x in (train, test))
    resampled = partial(bootstrap, Ridge(), train, y, test, y_test, repeats=20, seed=seed)
    known, unknown = resampled(noise=noise), resampled()
    simulated = simulate(Ridge(), normal_inputs, line, noise=noise, n=100, repeats=20, seed=seed)
    estimated = bl.bias_variance(train, y, penalties=0)

    assert exact(train, line(train), noise=noise, penalties=0).bias2 == estimated.bias2 == 0
    assert estimated.noise_variance == pytest.approx(noise**2, rel=4 * (2 / 396) ** 0.5)
    assert "counted as noise" in repr(estimated)
    assert abs(simulated.bias2) < 0.02 * noise**2
    assert abs(known.bias2) < 4 * known.stderr["bias2"] + known.variance < 0.3 * noise**2
    assert known.noise_variance == simulated.noise_variance == noise**2
    assert known.labels["bias2"] == "bias²"

    assert unknown.labels["bias2"] == unknown.table().index[0] == "bias² + noise"
    assert "bias² + noise" in repr(unknown)
    assert np.isnan(unknown.noise_variance)
    close(unknown.bias2, known.bias2 + noise**2)
    close([unknown.total, known.total], [unknown.bias2 + unknown.variance] * 2)


def test_the_estimate_from_data_is_unbiased():
    rng, truth = np.random.default_rng(0), 0.1 * line(X)
    results = [
        bl.bias_variance(X, truth + rng.normal(0, 0.7, 30), penalties=PENALTIES[1:])
        for _ in range(1500)
    ]
    expected = exact(X, truth, penalties=PENALTIES[1:])
    for term in TERMS:
        values = np.array([getattr(result, term) for result in results])
        stderr = values.std(axis=0) / len(values) ** 0.5
        assert np.all(np.abs(values.mean(axis=0) - getattr(expected, term)) < 3 * stderr)


@pytest.mark.parametrize("intercept", [True, False])
def test_the_estimated_total_is_mallows_cp(intercept):
    weights = np.linspace(0.5, 2, 30)
    A, z = (with_ones(X) if intercept else X) * weights[:, None] ** 0.5, Y * weights**0.5
    penalised = np.diag([0] * intercept + [1] * 3)
    hats = np.array([A @ np.linalg.solve(A.T @ A + p * penalised, A.T) for p in PENALTIES])
    rss = np.sum((hats @ z - z) ** 2, axis=1)
    expected = (rss + 2 * rss[0] / (30 - A.shape[1]) * np.trace(hats, axis1=1, axis2=2)) / 30
    result = bl.bias_variance(X, Y, penalties=PENALTIES, intercept=intercept, weights=weights)
    close(result.total, expected)


def test_formulas_statistics_and_counts_agree(frame):
    counts = np.resize([0, 1, 3, 2], 60)
    expected = bl.bias_variance("y ~ a + g", frame.loc[frame.index.repeat(counts)])
    same_terms(bl.bias_variance("y ~ a + g", frame, counts=counts), expected)
    stats = bl.sufficient_stats("y ~ a + g", frame, counts=counts)
    same_terms(bl.bias_variance(stats), expected)
    close(expected.penalties, bl.ridge_path(stats).penalties)


def test_penalty_zero_from_dependent_columns_wide_data_and_no_slopes():
    doubled = np.column_stack([X, X[:, 0]])
    same_terms(bl.bias_variance(doubled, Y, penalties=0), bl.bias_variance(X, Y, penalties=0))
    wide = problem(12, 30)
    result = bl.bias_variance(*wide, penalties=0)
    assert result.bias2 == 0
    close([result.variance, result.noise_variance], [bl.fit(*wide).noise_sd ** 2] * 2)
    assert "Shrink" in repr(result)
    close(bl.bias_variance("y ~ 1", {"y": Y}, penalties=0).variance, Y.var(ddof=1) / 30)


@pytest.mark.parametrize("X_test", [None, X_TEST])
def test_standard_errors_match_the_scatter_between_seeds(X_test):
    run = partial(simulate, Ridge(10), normal_inputs, curved, repeats=25, X_test=X_test)
    results = [run(seed=seed) for seed in range(100)]
    for term in "bias2", "variance", "total":
        stated = np.mean([result.stderr[term] ** 2 for result in results]) ** 0.5
        assert 0.8 < stated / np.std([getattr(result, term) for result in results]) < 1.25


def test_few_repeats_do_not_inflate_bias():
    run = partial(simulate, Ridge(), lambda n, rng: X, line, repeats=3)
    values = [run(seed=seed).bias2 for seed in range(300)]
    assert abs(np.mean(values)) < 3 * np.std(values) / 300**0.5 < 0.49 * 4 / 30 / 3 / 4


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_frames_and_columns_give_the_same_answers(kind):
    def framed(X, order=(0, 1, 2)):
        return kind({"abc"[j]: X[:, j] for j in order})

    train, test, y, y_test = framed(X), framed(X_TEST, (2, 0, 1)), Y[:, None], Y_TEST[:, None]
    same_terms(
        exact(train, y, X_test=test, truth_test=pd.DataFrame(y_test)),
        exact(X, Y, X_test=X_TEST, truth_test=Y_TEST),
    )
    same_terms(bl.bias_variance(train, y), bl.bias_variance(X, Y))
    same_terms(bootstrap(bl.mle, train, y, test, y_test), bootstrap(Ridge(), X, Y, X_TEST, Y_TEST))
    same_terms(
        simulate(
            bl.mle,
            lambda n, rng: framed(normal_inputs(n, rng)),
            lambda table: line(np.asarray(table["a"])[:, None])[:, None],
        ),
        simulate(Ridge(), normal_inputs, line),
    )


def test_every_kind_of_learner_and_matrix_sees_the_same_resamples():
    expected = bootstrap(Ridge(), X, Y, X_TEST, Y_TEST)
    for learner, train in [
        (LinearRegression(), X.tolist()),
        (lambda X, y: Ridge().fit(X, y[:, None]), X),
        (bl.mle, sparse.coo_array(X)),
    ]:
        same_terms(bootstrap(learner, train, Y, X_TEST, Y_TEST), expected)


@pytest.mark.parametrize("learner", [Ridge(), ExtraTreeRegressor()])
def test_a_learner_is_left_alone_and_the_seed_fixes_the_result(learner):
    before, run = dict(vars(learner)), partial(simulate, learner, normal_inputs, curved)
    assert run(seed=1).total == run(seed=np.random.default_rng(1)).total != run(seed=2).total
    assert vars(learner) == before


def test_scikit_learn_is_not_imported_for_other_learners():
    script = (
        "import sys, bayeslin as bl\n"
        "bl.simulate_bias_variance(bl.mle, lambda n, r: r.random(n), abs, noise=1, n=9, "
        "repeats=3)\n"
        "print(bl.exact_bias_variance([1, 2, 4], [1, 2, 3], noise=1))\n"
        "assert not {'sklearn', 'pandas'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_results_are_values_that_show_themselves():
    result = pickle.loads(pickle.dumps(exact(X, curved(X), penalties=None)))
    assert isinstance(result, bl.BiasVariance)
    assert result.stderr is None
    assert tuple(result.labels) == tuple(result.table().columns) == TERMS
    close(result.table().index, result.penalties)
    assert f"at penalty {result.penalties[result.total.argmin()]:.6g}" in result._repr_html_()
    assert len(exact(X, Y, penalties=1).table()) == 1
    with pytest.raises(ValueError, match="read-only"):
        exact(X, Y).bias2[0] = 0
    simulated = simulate(Ridge(), normal_inputs, curved)
    assert simulated.penalties is simulated.stderr["noise_variance"] is None
    close(simulated.table()["estimate"], [getattr(simulated, term) for term in TERMS])


BAD_CALLS = {
    "noise sd must be zero or positive": lambda: exact(X, Y, noise=-1),
    "penalties must be": lambda: exact(X, Y, penalties=[1, -1]),
    "30 rows, but truth has 20": lambda: exact(X, Y_TEST),
    "call the function": lambda: exact(X, curved),
    "of truth is nan": lambda: exact(X, Y * np.nan),
    "both X_test and truth_test": lambda: exact(X, Y, X_test=X_TEST),
    "X_test.*2 columns": lambda: exact(X, Y, X_test=X[:, :2], truth_test=Y),
    "X_test has no rows": lambda: exact(X, Y, X_test=X[:0], truth_test=[]),
    "no degrees of freedom": lambda: bl.bias_variance(X, Y, counts=np.full(30, 0.1)),
    "cannot be estimated from 2 rows": lambda: bl.bias_variance(X[:2], Y[:2]),
    "learner must be": lambda: simulate("ridge", normal_inputs, line),
    "Pass an instance": lambda: simulate(LinearRegression, normal_inputs, line),
    "no .predict": lambda: simulate(lambda X, y: y, normal_inputs, line),
    "truth must be a function": lambda: simulate(Ridge(), normal_inputs, Y),
    "draw_inputs must be a function": lambda: simulate(Ridge(), X, line),
    "30 rows and returned 20": lambda: simulate(Ridge(), lambda n, rng: X_TEST, line),
    "must be one column": lambda: simulate(Ridge(), normal_inputs, abs),
    "repeats must be at least 3": lambda: bootstrap(Ridge(), X, Y, X, Y, repeats=2),
    "y_test has 30": lambda: bootstrap(Ridge(), X, Y, X_TEST, Y),
    "array or a data frame": lambda: bootstrap(Ridge(), "data.csv", Y, X, Y),
    "prediction is nan": lambda: bootstrap(Ridge(), X, Y, X * np.nan, Y),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_bad_input_is_refused(message):
    with refused(message):
        BAD_CALLS[message]()
