"""Formulas mean what they mean in formulaic."""

import numpy as np
import pytest
from formulaic import model_matrix

import bayeslin as bl
from oracles import least_squares
from support import close, refused, warns, with_ones

FORMULAS = [
    "y ~ 1",
    "y ~ a + b",
    "y ~ a + b - 1",
    "y ~ 0 + g",
    "y ~ a * b",
    "y ~ a * g",
    "y ~ a:g",
    "y ~ g * h",
    "y ~ C(g) + a",
    "y ~ log(b) + exp(b) + sqrt(b)",
    "log(b) ~ a",
    "y ~ a + I(a**2) + I(a / b)",
    "y ~ poly(a, 3)",
    "y ~ poly(a, 2) * h",
    "y ~ bs(a, df=5)",
    "y ~ center(a) + scale(b)",
    "y ~ scale(log(b)):g",
    "y ~ .",
    "y ~ . - w",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_design_equals_formulaics_own(formula, frame, tmp_path):
    y, A = model_matrix(formula, frame, context={"sqrt": np.sqrt})
    expected = least_squares(A.to_numpy(float), y.to_numpy(float)[:, 0])
    fit = bl.mle(formula, frame)
    assert list(fit.names) == list(A.columns)
    close(fit.coef, expected)

    # Two rows alone would have other levels, knots and means.
    fit.save(tmp_path / "fit.npz")
    for model in (fit, bl.load(tmp_path / "fit.npz")):
        close(model.predict(frame[4:6]), A.to_numpy(float)[4:6] @ expected)


def test_names_with_spaces(frame):
    data = frame.rename(columns={"y": "sale price", "a": "floor area", "b": "lot size"})
    fit = bl.mle("`sale price` ~ `floor area` + log(`lot size`)", data)
    assert fit.names[1] == "floor area"
    close(fit.coef, least_squares(with_ones(np.c_[frame.a, np.log(frame.b)]), frame.y))


def test_numbers_as_categories(frame):
    frame["k"] = np.resize([10, 2, 7], 60)
    A = with_ones(np.c_[frame.k == 7, frame.k == 10])
    fit = bl.mle("y ~ C(k)", frame)
    close(fit.coef, least_squares(A, frame.y))
    close(fit.predict({"k": [7.0, 10.0]}), fit.coef[0] + fit.coef[1:])


def test_a_comparison_is_a_zero_or_a_one(frame):
    close(bl.mle("y ~ I(a > 3)", frame).coef, least_squares(with_ones(frame.a > 3), frame.y))


def test_like_reuses_levels_and_transforms(frame):
    first, rest = frame[:30], frame[30:].query("g != 'blue'")
    stats = bl.sufficient_stats("y ~ center(a) + g", first)
    merged = stats + bl.sufficient_stats("y ~ center(a) + g", rest, like=stats)
    rows = frame.loc[[*first.index, *rest.index]]
    A = with_ones(np.c_[rows.a - first.a.mean(), rows.g == "green", rows.g == "red"])
    close(bl.mle(merged).coef, least_squares(A, rows.y))


def test_statistics_with_different_transforms_do_not_merge(frame):
    first, rest = (bl.sufficient_stats("y ~ center(a)", rows) for rows in (frame[:30], frame[30:]))
    with refused("like"):
        first + rest


def test_a_mistyped_column_gets_a_suggestion(frame):
    with refused("hieght.*height"):
        bl.fit("y ~ hieght", frame.rename(columns={"a": "height"}))


def test_prediction_names_the_column_it_lacks(frame):
    fit = bl.fit("y ~ height + b", frame.rename(columns={"a": "height"}))
    with refused("height"):
        fit.predict({"b": [1.0]})


@pytest.mark.parametrize(
    "formula", ["y + b ~ a", "y ~ a | g | h", "a + b", "y ~ (a", "y ~ a +", ""]
)
def test_malformed_and_reserved_formulas_are_refused(formula, frame):
    with refused():
        bl.fit(formula, frame)


def test_infinity_is_an_error_not_a_missing_value(frame):
    frame = frame.rename(columns={"a": "height"})
    fit = bl.fit("y ~ height", frame)
    frame.loc[5, "height"] = np.inf
    with refused("height"):
        bl.fit("y ~ height", frame)
    with refused("height"):
        fit.predict(frame)


def test_missing_categories_give_nan_predictions(frame):
    fit = bl.fit("y ~ g", frame)
    with warns():
        law = fit.predictive({"g": ["red", None]})
    close(law.mean, [frame.y[frame.g == "red"].mean(), np.nan])
    assert np.isnan(law.interval()).tolist() == [[False, False], [True, True]]
