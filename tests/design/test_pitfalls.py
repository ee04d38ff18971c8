"""A formula that likely means something else says so, and one from elsewhere gets a true hint."""

import re

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from support import close, refused, steps, warns


@pytest.mark.parametrize(
    ("written", "fitted", "meant"),
    [
        ("1/b", "b", "I(1 / b)"),
        ("a + 1/log(b)", "a + log(b)", "I(1 / log(b))"),
        ("a / b", "a + a:b", "I(a / b)"),
        ("a * a", "a", "I(a ** 2)"),
        ("a + a:a", "a", "I(a ** 2)"),
        ("a - b", "a", "I(a - b)"),
    ],
)
def test_a_sign_that_is_not_arithmetic(written, fitted, meant, frame):
    with warns(re.escape(meant)):
        close(bl.mle(f"y ~ {written}", frame).coef, bl.mle(f"y ~ {fitted}", frame).coef)
    assert bl.mle(f"y ~ {meant}", frame).names == ["Intercept", meant]


@pytest.mark.parametrize("written", ["b + 1 * a", "b + 1:a", "b + -a"])
def test_a_sign_that_gives_no_term(written, frame):
    with warns("no term|neither adds nor removes"):
        assert bl.mle(f"y ~ {written}", frame).names == ["Intercept", "b"]


@pytest.mark.parametrize(
    ("right", "width"), [("g / a", 6), ("a * b - a:b", 3), ("a * b - b", 3), ("a - 1", 1)]
)
def test_a_sign_that_is_used_as_meant(right, width, frame):
    assert len(bl.mle(f"y ~ {right}", frame).names) == width


@pytest.mark.parametrize(
    ("values", "closes_at"),
    [
        (np.arange(1, 13), 13),
        (np.arange(24), 24),
        (np.arange(25), 24),
        (np.arange(0, 360, 30), 360),
        (np.arange(0, 24, 0.5), 24),
        (np.linspace(0, 2 * np.pi, 20), 2 * np.pi),
    ],
)
def test_a_cycle_of_steps_closes_after_the_last(values, closes_at):
    table = steps().assign(x=np.resize(values, 48))
    stated = f"y ~ cc(x, df=4, lower_bound={values[0]}, upper_bound={closes_at})"
    close(bl.mle("y ~ cc(x, df=4)", table).predict(table), bl.mle(stated, table).predict(table))


def test_a_cycle_of_a_dates_months_is_a_year_whichever_are_seen():
    table = steps().assign(t=pd.date_range("2024-03-01", periods=48, freq="5D"))
    stated = bl.mle(
        "y ~ cc(m, df=4, lower_bound=1, upper_bound=13)", table.assign(m=table.t.dt.month)
    )
    close(bl.mle("y ~ cc(month(t), df=4)", table).coef, stated.coef)


@pytest.mark.parametrize("contrast", ["Poly", "Diff"])
def test_a_contrast_of_order_on_levels_that_have_none(contrast):
    order = ["low", "medium", "high"]
    table = steps().assign(g=order * 16)
    for data in table, table.astype({"g": "category"}):
        with warns("only alphabetical.*levels="):
            bl.mle(f"y ~ C(g, {contrast})", data)
    declared = bl.mle(f"y ~ C(g, {contrast}, levels={order})", table)
    for ranked in pd.Categorical(table.g, order), pd.Categorical([*"abc"] * 16, ordered=True):
        close(bl.mle(f"y ~ C(g, {contrast})", table.assign(g=ranked)).coef, declared.coef)


def test_polynomial_contrasts_of_uneven_steps():
    with warns("evenly spaced"):
        bl.mle("y ~ C(x, Poly)", steps([1, 2, 10, 100] * 2))
    assert len(bl.mle("y ~ C(x, Poly)", steps()).names) == 8


@pytest.mark.parametrize(
    ("term", "hint"),
    [
        ("lag(a)", "shift"),
        ("L.a", "shift"),
        ("ln(b)", r"natural logarithm is log\(x\)"),
        ("relevel(g, 'red')", "Treatment"),
        ("Q('a')", "backticks"),
        ("pmin(a, b)", "minimum"),
        ("i.g", r"C\(g\)"),
        ("a##b", r"a\*b"),
        ("bs(a, knots=c(1, 2))", r"\[1, 2\]"),
        ("sqr(b)", "use one of.*'sqrt'"),
        ("centre(a)", "Did you mean 'center'"),
        ("Log(b)", "Did you mean 'log'"),
    ],
)
def test_a_term_from_elsewhere(term, hint, frame):
    with refused(hint):
        bl.mle(f"y ~ {term}", frame)
