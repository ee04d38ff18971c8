"""Every kind of table gives the same fit."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf

import bayeslin as bl
from oracles import least_squares
from support import PENGUINS, close, refused, with_ones


def written(frame, path):
    write = frame.to_csv if path.suffix == ".csv" else frame.to_parquet
    write(path, index=False)
    return path


def parts(frame, folder, suffix):
    return [written(frame[i : i + 25], folder / f"part{i:02}{suffix}") for i in (0, 25, 50)]


def pattern(frame, folder):
    parts(frame, folder, ".csv")
    return str(folder / "part*.csv")


SOURCES = {
    "pandas": lambda frame, _: frame,
    "pandas, shuffled index": lambda frame, _: frame.set_axis(np.arange(60)[::-1] // 2),
    "pandas, nullable": lambda frame, _: frame.convert_dtypes(),
    "pandas, object": lambda frame, _: frame.astype({"g": object}),
    "pandas, string": lambda frame, _: frame.astype({"g": "string"}),
    "pandas, category": lambda frame, _: frame.astype({"g": "category"}),
    "polars": lambda frame, _: pl.from_pandas(frame),
    "arrow": lambda frame, _: pa.Table.from_pandas(frame),
    "arrow, in chunks": lambda frame, _: pa.Table.from_batches(pa.table(frame).to_batches(7)),
    "dict of arrays": lambda frame, _: {name: frame[name].to_numpy() for name in frame},
    "dict of lists": lambda frame, _: frame.to_dict("list"),
    "csv": lambda frame, folder: written(frame, folder / "t.csv"),
    "csv, by name": lambda frame, folder: str(written(frame, folder / "t.csv")),
    "csv files": lambda frame, folder: parts(frame, folder, ".csv"),
    "csv glob": pattern,
    "parquet": lambda frame, folder: written(frame, folder / "t.parquet"),
    "parquet files": lambda frame, folder: parts(frame, folder, ".parquet"),
}
each_source = pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)


@each_source
def test_fit_and_predict(source, frame, tmp_path):
    frame["flag"] = frame.w > 1
    A = with_ones(np.column_stack([frame.a, frame.flag, frame.g == "green", frame.g == "red"]))
    data = source(frame, tmp_path)
    fit = bl.fit("y ~ a + flag + g", data)
    assert list(fit.names) == ["Intercept", "a", "flag", "g[T.green]", "g[T.red]"]
    close(fit.coef, least_squares(A, frame.y))
    close(fit.predict(data), A @ fit.coef)


@each_source
def test_rows_with_missing_values_are_dropped_and_counted(source, frame, tmp_path):
    frame.loc[[3, 30], "a"] = np.nan
    frame.loc[[30, 55], "y"] = np.nan
    frame.loc[7, "g"] = None
    frame.loc[9, "b"] = np.nan  # not in the formula
    fit = bl.fit("y ~ a + g", source(frame, tmp_path))
    kept = frame.drop([3, 7, 30, 55])
    A = with_ones(np.column_stack([kept.a, kept.g == "green", kept.g == "red"]))
    assert (fit.n, fit.n_dropped) == (56, 4)
    close(fit.coef, least_squares(A, kept.y))


def test_penguins_match_statsmodels():
    formula = "body_mass_g ~ flipper_length_mm + species + sex"
    frame = pd.read_csv(PENGUINS)
    expected = smf.ols(formula, frame).fit()
    fit = bl.fit(formula, PENGUINS)
    assert (fit.n, fit.n_dropped) == (expected.nobs, len(frame) - expected.nobs)
    close(fit.interval(), expected.conf_int().loc[list(fit.names)], 1e-8)


def test_yes_and_no_are_one_and_zero(frame, tmp_path):
    frame["heavy"] = np.where(frame.w > 1, "yes", "no")
    fit = bl.mle("y ~ heavy", written(frame, tmp_path / "t.csv"))
    assert list(fit.names) == ["Intercept", "heavy"]
    close(fit.coef, least_squares(with_ones(frame.w > 1), frame.y))


def test_a_long_file_is_not_judged_by_its_first_rows(tmp_path):
    """The only fraction, and the level that sorts first, come after several megabytes."""
    rng, n = np.random.default_rng(0), 200_000
    x, y = rng.integers(0, 5, n).astype(object), rng.integers(0, 100, n)
    g = np.resize(["medium-sized", "small-sized"], n)
    x[-1], g[-3:] = 2.7, "large-sized"
    path = written(pd.DataFrame({"y": y, "x": x, "g": g}), tmp_path / "long.csv")
    fit = bl.mle("y ~ center(x) + g", path)
    x = x.astype(float)
    A = with_ones(np.column_stack([x - x.mean(), g == "medium-sized", g == "small-sized"]))
    assert fit.n == n
    close(fit.coef, least_squares(A, y), 1e-8)


def test_files_may_order_their_columns_differently(frame, tmp_path):
    paths = [
        written(frame[:30], tmp_path / "first.csv"),
        written(frame.iloc[30:, ::-1], tmp_path / "second.csv"),
    ]
    close(bl.mle("y ~ a + b", paths).coef, least_squares(with_ones(frame[["a", "b"]]), frame.y))


def test_a_frame_as_the_matrix_lends_its_names(frame):
    fit = bl.fit(frame[["a", "b"]], frame.y)
    A = with_ones(frame[["a", "b"]])
    assert list(fit.names) == ["Intercept", "a", "b"]
    close(fit.predict(frame[["b", "a"]]), A @ least_squares(A, frame.y))


@pytest.mark.parametrize("column", ["y", "a"])
def test_text_in_a_number_column_is_named(column, frame, tmp_path):
    frame = frame.astype({column: object})
    frame.loc[41, column] = "oops"
    with refused("oops"):
        bl.fit("y ~ a", written(frame, tmp_path / "t.csv"))


def test_text_in_a_number_column_is_named_when_predicting(frame):
    with refused("oops"):
        bl.fit("y ~ a", frame).predict({"a": ["1.5", "oops"]})


@pytest.mark.parametrize("name", ["absent.csv", "absent*.csv", "absent.parquet"])
def test_an_absent_file_is_named(name, tmp_path):
    with refused("absent"):
        bl.fit("y ~ a", str(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "text"),
    [("bad.csv", ""), ("bad.csv", "y,a\n1,2\n3,4,5\n6,7\n"), ("bad.parquet", "y,a\n1,2\n")],
    ids=["empty", "ragged", "not parquet"],
)
def test_a_malformed_file_is_named(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    with refused(name):
        bl.fit("y ~ a", tmp_path / name)


def test_columns_of_unequal_length_are_refused():
    with refused():
        bl.fit("y ~ a", {"y": [1.0, 2, 4, 3, 6], "a": [1.0, 2, 3, 4]})
