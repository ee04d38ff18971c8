"""The places where formulaic alone would run code or give a wrong design."""

import numpy as np
import pytest

import bayeslin as bl
from oracles import least_squares
from support import close, refused, warns, with_ones


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ a + open('marker', 'w')",
        "y ~ I(open('marker', 'w').write('') + a)",
        "y ~ {open('marker', 'w')}",
        "open('marker', 'w') ~ a",
        "y ~ I(__import__('pathlib').Path('marker').touch())",
        "y ~ I(a.to_csv('marker'))",
        "y ~ poly(a, degree=open('marker', 'w'))",
        "y ~ I([open('marker', 'w') for _ in (1,)])",
        "y ~ I((lambda: open('marker', 'w'))())",
        "y ~ C(g, f\"{open('marker', 'w')}\")",
        "y ~ I(a.__class__)",
        "y ~ eval('a')",
    ],
)
def test_code_is_refused_before_it_runs(formula, frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with refused():
        bl.fit(formula, frame)
    assert not list(tmp_path.iterdir())


def test_a_column_name_is_never_run(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fit = bl.mle("y ~ .", {"y": frame.y, "open('marker', 'w')": frame.a})
    close(fit.coef, least_squares(with_ones(frame.a), frame.y))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("term", ["I(a * 9**9**6)", "poly(a, 5000)", "bs(a, df=50000)"])
def test_powers_and_degrees_are_bounded(term, frame):
    with refused():
        bl.fit(f"y ~ {term}", frame)


@pytest.mark.parametrize("term", ["a^2", "a**2", "b + a ^ 2"])
def test_a_bare_power_is_refused_with_the_remedy(term, frame):
    with refused(r"I\(a ?\*\* ?2\)"):
        bl.fit(f"y ~ {term}", frame)


def test_exp10_is_a_power_of_ten_or_is_refused(frame):
    try:
        coef = bl.mle("y ~ exp10(b)", frame).coef
    except bl.BayeslinError:
        with refused("exp10"):
            bl.mle("y ~ exp10(b)", frame)
    else:
        close(coef[1], least_squares(with_ones(10**frame.b), frame.y)[1])


def test_an_unseen_level_is_not_the_baseline(frame):
    fit = bl.fit("y ~ g", frame)
    with warns("purple"):
        predictions = fit.predict({"g": ["blue", "purple"]})
    close(predictions, [frame.y[frame.g == "blue"].mean(), np.nan])


def test_an_update_cannot_add_a_level(frame):
    with refused("purple"):
        bl.fit("y ~ g", frame).update({"y": [1.0], "g": ["purple"]})


@pytest.mark.parametrize("term", ["center(a)", "scale(a)", "poly(a, 1)"])
def test_one_missing_value_under_a_transform_drops_one_row(term, frame):
    frame.loc[4, "a"] = np.nan
    kept = frame.dropna()
    fit = bl.mle(f"y ~ {term}", frame)
    assert (fit.n, fit.n_dropped) == (59, 1)
    close(fit.predict(kept), with_ones(kept.a) @ least_squares(with_ones(kept.a), kept.y))


@pytest.mark.parametrize("formula", ["y ~ log(b)", "log(b) ~ a"])
def test_log_of_zero_is_refused(formula, frame):
    frame.loc[4, "b"] = 0
    with refused(r"log\(b\)"):
        bl.fit(formula, frame)


@pytest.mark.parametrize("formula", ["y ~ scale(a) + g", "y ~ poly(a, 3)", "y ~ bs(a, df=5)"])
def test_levels_and_transforms_are_learnt_from_all_files(formula, frame, tmp_path):
    frame = frame.sort_values(["g", "a"], ascending=False)
    for i in range(4):
        frame[15 * i : 15 * i + 15].to_csv(tmp_path / f"{i}.csv", index=False)
    fit, whole = bl.mle(formula, str(tmp_path / "*.csv")), bl.mle(formula, frame)
    assert fit.names == whole.names
    close(fit.coef, whole.coef)


def test_the_dot_leaves_out_a_transformed_response(frame):
    fit = bl.mle("center(y) ~ .", frame[["y", "a"]])
    assert list(fit.names) == ["Intercept", "a"]
    close(fit.coef, least_squares(with_ones(frame.a), frame.y - frame.y.mean()))


def test_similar_names_keep_their_own_transforms(frame):
    X = frame[["a", "b", "w"]].to_numpy()
    data = {"y": frame.y, "a b": X[:, 0], "a-b": X[:, 1], "a_b": X[:, 2]}
    fit = bl.mle("y ~ center(`a b`) + center(`a-b`) + center(a_b)", data)
    close(fit.coef, least_squares(with_ones(X - X.mean(axis=0)), frame.y))


def test_a_column_may_share_a_functions_name(frame):
    renamed = frame.rename(columns={"a": "C", "b": "scale"})
    fit = bl.mle("y ~ C + scale(scale) + C(g)", renamed)
    b = (frame.b - frame.b.mean()) / frame.b.std()
    A = with_ones(np.c_[frame.a, b, frame.g == "green", frame.g == "red"])
    close(fit.coef, least_squares(A, frame.y))
