"""Units and origin change results only as algebra says; dtype and memory order never do."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayeslin as bl
from support import SIX, close, free_of_units, may_warn, priors, problems, same_posterior, seeds

x, y, z, t = SIX.values()


@may_warn
@pytest.mark.parametrize("verb", [bl.mle, bl.fit])
def test_a_large_column_does_not_hide_a_small_one(verb):
    close(verb(np.c_[1e6 * x, z], t).coef * [1, 1e6, 1], [1, 2, 5])


@pytest.mark.parametrize("verb", [bl.mle, bl.fit])
def test_a_timestamp_keeps_its_slope(verb):
    close(verb(x[:, None] + 1.7e9, y).coef[1], 36 / 35, 1e-12)


def test_a_learnt_prior_follows_the_units_of_y():
    small, large = (bl.fit(x[:, None], c * y, prior=bl.Shrink()) for c in (1, 1e6))
    close(large.coef, 1e6 * small.coef)


def test_integers_do_not_overflow_in_a_formula():
    fit = bl.mle("y ~ I(x**2)", {"x": (40 * x).astype("int16"), "y": y})
    close(fit.coef, np.polyfit((40 * x) ** 2, y, 1)[::-1])
    close(fit.predict({"x": np.array([200], "int16")}), [fit.coef @ [1, 40000]])


def test_ridge_does_not_penalise_the_intercept():
    close(bl.ridge(x[:, None], y + 100, penalty=1).coef[1], 36 / 37)


@given(problems, free_of_units, seeds)
def test_units_rescale_the_answer(data, prior, seed):
    (X, y), rng = data, np.random.default_rng(seed)
    units, y_unit = 10 ** rng.uniform(-12, 12, X.shape[1]), 10 ** rng.uniform(-12, 12)
    fit, scaled = bl.fit(X, y, prior=prior), bl.fit(X * units, y * y_unit, prior=prior)
    back = np.r_[1, units] / y_unit
    close(scaled.coef * back, fit.coef, 1e-8)
    close(scaled.sd * back, fit.sd, 1e-8)
    close(scaled.predictive(X * units).interval() / y_unit, fit.predictive(X).interval(), 1e-6)


@given(problems, priors, st.integers(-(2**31), 2**31))
def test_the_origin_of_a_column_moves_only_the_intercept(data, prior, origin):
    X, y = np.round(data[0] * 1024) / 1024, data[1]  # so that adding the origin is exact
    fit, moved = bl.fit(X, y, prior=prior), bl.fit(X + origin, y, prior=prior)
    close(moved.coef[1:], fit.coef[1:], 1e-8)
    close(moved.sd[1:], fit.sd[1:], 1e-8)
    close(moved.predictive(X + origin).sd, fit.predictive(X).sd, 1e-6)


@given(problems, priors, st.integers(-(10**6), 10**6))
def test_adding_a_constant_to_y_moves_only_the_intercept(data, prior, constant):
    X, y = data[0], np.round(data[1] * 1024) / 1024
    for verb in (lambda y: bl.fit(X, y, prior=prior), lambda y: bl.ridge(X, y, penalty=1)):
        fit, moved = verb(y), verb(y + constant)
        close(moved.coef[1:], fit.coef[1:], 1e-8)
        assert moved.coef[0] - constant == pytest.approx(fit.coef[0], abs=1e-8)


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "read-only": lambda X: np.broadcast_to(X, X.shape),
    "lists": lambda X: X.tolist(),
}


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i8", "f2", "f4", ">f8"])
@given(layout=st.sampled_from(list(LAYOUTS)), seed=seeds, n=st.sampled_from([60, 5000]))
def test_dtype_and_memory_order_change_nothing(dtype, layout, seed, n):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 2 if dtype == "?" else 256, (n, 3))
    y = rng.integers(0, 256, n)
    fit = bl.fit(LAYOUTS[layout](X.astype(dtype)), y.astype("u1"))
    same_posterior(fit, bl.fit(X.astype(float), y.astype(float)), 1e-11)
    close(fit.predict(X.astype(dtype)), fit.coef[0] + X @ fit.coef[1:])
