"""Columns' names and contrasts, against formulaic. test_as_in_r.py has the other operators."""

import numpy as np
import pandas as pd
import pytest
from formulaic import model_matrix
from hypothesis import given, settings
from hypothesis import strategies as st

import bayeslin as bl
from support import close, may_warn, refused

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {name: rng.normal(size=40) for name in "yxz"}
    | {name: rng.choice(list("pqr"), 40) for name in "ghk"}
)


def combine(inner):
    pairs = st.tuples(inner, st.sampled_from(["+", "+", "*", ":", "/"]), inner).map(" ".join)
    return (
        pairs
        | pairs.map("({})".format)
        | st.tuples(inner, inner).map(lambda p: "({} + {} + x + g)^2".format(*p))
    )


@may_warn
@settings(max_examples=25)
@given(
    st.sampled_from(["", "0 + ", "-1 + "]),
    st.recursive(st.sampled_from("xzghk"), combine, max_leaves=6),
)
def test_any_formula_has_formulaics_columns(start, terms):
    expected = list(model_matrix(f"{start}{terms} + z", TABLE).columns)
    assert bl.sufficient_stats(f"y ~ {start}{terms} + z", TABLE).names == expected


@may_warn  # of the order being alphabetical
@pytest.mark.parametrize("contrast", ["sum", "helmert", "diff", "poly", "SAS"])
@pytest.mark.parametrize("n", [2, 3, 9])
def test_contrasts(contrast, n):
    table = TABLE.assign(g=np.resize(list("abcdefghi"[:n]), 40))
    X, fit = (
        model_matrix(f"C(g, contr.{contrast})", table),
        bl.mle(f"y ~ C(g, contr.{contrast})", table),
    )
    assert fit.names == list(X.columns)
    close(fit.coef, np.linalg.lstsq(X, table.y, rcond=None)[0])


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("x z", "operator is missing before 'z'"),
        ("x +", "term is missing"),
        ("x * / z", "term is missing"),
        ("(x + z", "brackets do not match"),
        ("x + z)", "brackets do not match"),
        ("log(x", "opened and not closed"),
        ("`x", "opened and not closed"),
        ("(" * 5000 + "x" + ")" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:12],
)
def test_what_cannot_be_read(terms, message):
    with refused(message):
        bl.fit(f"y ~ {terms}", TABLE)
