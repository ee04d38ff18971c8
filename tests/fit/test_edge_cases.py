"""Unusual but honest input, where a plausible wrong number would be easy to give."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
import oracles
from bayeslin._cli import main
from support import SIX, close, may_warn, problem, refused, same_posterior, with_ones

x, y, z = SIX["x"], SIX["y"], SIX["z"]


@may_warn
@pytest.mark.parametrize("model", [(pd.DataFrame({"x": x, "z": z}), SIX["t"]), ("t ~ x + z", SIX)])
def test_a_pandas_row_is_read_by_name(model):
    close(bl.fit(*model).predict(pd.Series({"z": 1.0, "x": 10.0})), [26])


@pytest.mark.parametrize("column", [dict(enumerate(x)), set(x), iter(x)], ids=type)
def test_a_column_with_no_rows_of_its_own_is_refused(column):
    with refused("list or an array"):
        bl.fit("y ~ x", {"x": column, "y": y})


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(pd.arrays.SparseArray(x)),
        x.astype(int).astype("timedelta64[D]"),
        x.astype(int).astype("datetime64[D]"),
        x.astype(">f8"),
    ],
    ids=lambda column: str(column.dtype),
)
def test_rare_numeric_types_stay_numbers(column):
    close(bl.mle("y ~ x", {"x": column, "y": y}).coef[1], 36 / 35)


def test_levels_are_named_as_they_print():
    data = {"y": y, "bin": pd.Series(pd.cut(x, [-1, 2.5, 5])), "v": np.float32([0.1, -0.0, 0] * 2)}
    assert bl.mle("y ~ bin + C(v)", data).names[1:] == ["bin[T.(2.5, 5.0]]", "C(v)[T.0.1]"]


@pytest.mark.parametrize("penalty", [1e6, 1, 1e-2])
def test_a_faint_penalty_shares_out_dependent_columns(penalty):
    slopes = bl.ridge(np.c_[x, z, x + z] * 1e7, y, penalty=penalty).coef[1:] * 1e7
    close(slopes, np.linalg.pinv(np.c_[x, z, x + z] - [2.5, 0.5, 3]) @ y, 1e-7)


def test_a_prior_on_a_huge_intercept():
    i = np.arange(100.0)
    times = 1.7e12 + 1000 * i + np.random.default_rng(0).normal(0, 0.3, 100)
    far = bl.fit(i, times, prior={"Intercept": bl.Normal(1.7e12, 1e3)})
    near = bl.fit(i, times - 1.7e12, prior={"Intercept": bl.Normal(0, 1e3)})
    close(far.sd / near.sd, [1, 1], 1e-3)


def test_shrink_with_a_noise_far_below_the_residuals():
    X, response = problem(50, 3)
    close(
        bl.fit(X, response, prior=bl.Shrink(), noise=1e-8).coef,
        oracles.least_squares(with_ones(X), response),
    )


def test_a_tail_that_falls_slowly():
    fit = bl.fit(np.c_[x, z], y, prior=bl.Normal(0, 1), counts=np.full(6, 0.2))
    assert fit.noise_sd == np.inf
    assert np.all(fit.sd[1:] < 1)


def test_a_weights_column_is_remembered_by_an_update(frame):
    first = bl.fit("y ~ a", frame[:30], weights="w")
    same_posterior(first.update(frame[30:]), bl.fit("y ~ a", frame, weights="w"))


def test_numerals_as_column_names(tmp_path):
    fit = bl.fit(pd.DataFrame(np.c_[x, z]), y, prior={0: bl.Normal(0, 1)})
    fit.save(tmp_path / "model.npz")
    close(bl.load(tmp_path / "model.npz").prob("`1` > 0"), fit.table().loc["1", "prob_positive"])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_empty_line_in_a_lone_column_is_a_missing_value(tmp_path, end):
    (tmp_path / "new.csv").write_text(end.join(["x", "1", "", "3", "", ""]), newline="")
    with pytest.warns(bl.BayeslinWarning, match="missing"):
        assert np.isnan(bl.fit("y ~ x", SIX).predict(tmp_path / "new.csv")).tolist() == [0, 1, 0]


def test_a_model_is_not_saved_over_data_that_a_glob_matched(tmp_path):
    pd.DataFrame(SIX).to_csv(path := tmp_path / "data.csv", index=False)
    assert main(["fit", "y ~ x", str(tmp_path / "*.csv"), "-o", str(path)]) == 2
    assert path.read_text().startswith("x,y")


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ cr(x)", {}),
        ("y ~ bs(x, df=4, lower_bound='')", {}),
        ("y ~ x", {"noise": 1e200}),
        ("y ~ x", {"counts": np.full(6, 1e16)}),
    ],
)
def test_refusals(formula, options):
    with refused():
        bl.fit(formula, SIX, **options)
