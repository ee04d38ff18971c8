"""A row's prediction ignores its batch, the order of the columns, and saving."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import bayeslin as bl
from support import SIX, close, may_warn, priors, problem, refused, seeds, warns


@may_warn
def test_columns_are_matched_by_name():
    close(bl.fit("t ~ x + z", SIX).predict({"z": [1], "x": [10]}), [26])


@pytest.mark.parametrize("verb", [bl.fit, bl.mle])
def test_a_missing_value_keeps_its_row(verb):
    expected = np.polyval(np.polyfit(SIX["x"], SIX["y"], 1), [1, np.nan, 3])
    with warns():
        close(verb("y ~ x", SIX).predict({"x": [1, np.nan, 3]}), expected)
    with warns():
        close(verb(SIX["x"][:, None], SIX["y"]).predict(np.c_[[1, np.nan, 3]]), expected)


@given(priors, seeds)
def test_a_row_is_predicted_alike_however_it_arrives(prior, seed):
    (X, y), rng = problem(40, 2, seed), np.random.default_rng(seed)
    frame = pd.DataFrame({"y": y, "a": X[:, 0], "b": X[:, 1], "g": np.resize([*"pqr"], 40)})
    fit = bl.fit("y ~ scale(a) + poly(b, 2) + g", frame, prior=prior)
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder) / "fit.npz")
        loaded = bl.load(Path(folder) / "fit.npz")
    rows = rng.choice(40, rng.integers(1, 5))
    new = frame.iloc[rows, rng.permutation(4)].drop(columns="y")
    close(loaded.predict(new), fit.predict(frame)[rows])
    close(loaded.predictive(new).interval(), fit.predictive(frame).interval()[rows])


@pytest.mark.parametrize("n", [30, 20_000])
def test_a_long_batch_equals_short_ones(n):
    fit = bl.fit(*problem(n, 5), prior=bl.Shrink())
    new = problem(20_001, 5, seed=1)[0]
    intervals = fit.predictive(new).interval()
    for rows in (slice(0, 1), slice(8190, 8195), slice(-2, None)):
        close(intervals[rows], fit.predictive(new[rows]).interval())


def test_no_rows_in_give_no_rows_out(frame):
    fit = bl.fit("y ~ a + g", frame, prior=bl.Shrink())
    assert fit.predict(frame[:0]).shape == (0,)
    assert fit.predictive(frame[:0]).interval().shape == (0, 2)


def test_y_may_be_a_column():
    X, y = problem()
    close(bl.fit(X, y[:, None]).predict(X), bl.fit(X, y).predict(X))


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda X, y: bl.fit(X, y[:-1]), "29"),
        (lambda X, y: bl.fit(X, np.c_[y, y][:, :, None]), None),
        (lambda X, y: bl.fit(X[:, :, None], y), None),
        (lambda X, y: bl.fit(X), None),
        (lambda X, y: bl.fit(X + 1j, y), None),
        (lambda X, y: bl.fit(np.full(X.shape, "oops"), y), None),
        (lambda X, y: bl.fit(X, y).predict(X[:, :2]), "column"),
        (lambda X, y: bl.fit(X, y).predict(X * np.inf), "inf"),
        (lambda X, y: bl.fit(X, y).predictive(X, weights=-1), "weight"),
        (lambda X, y: bl.fit(X, y).update(X[:, :2], y), "column"),
    ],
)
def test_bad_arrays_are_refused(call, word):
    with refused(word):
        call(*problem())
