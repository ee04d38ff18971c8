"""The order of rows and files, and the container, never change a model."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayeslin as bl
from bayeslin._data.readers import frames, records
from support import close, saved_as, seeds, steps, warns


def outcome(data):
    """The names, coefficients and whether there was a warning; or None for a refusal."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", bl.BayeslinWarning)
        try:
            fit = bl.mle("y ~ x", data)
        except bl.BayeslinError:
            return None
    return fit.names, fit.coef, any(w.category is bl.BayeslinWarning for w in caught)


def are_the_same(first, *others):
    for other in others:
        assert (first is None) == (other is None)
        if first is not None:
            assert (first[0], first[2]) == (other[0], other[2])
            close(other[1], first[1], 1e-7, scale=1e-6)  # a coefficient may be zero


RUNS = [
    ["1", "2", "3"],
    ["0", "1"],
    ["2.5", "7.25"],
    ["yes", "no"],
    ["pending"],
    [*"abcde"],
    ["2024-01-05", "2024-03-01"],
    [None],
]
runs = st.lists(st.tuples(st.sampled_from(RUNS), st.sampled_from([6, 60])), min_size=2, max_size=3)


def tables_of(runs, seed):
    rng = np.random.default_rng(seed)
    return [
        pd.DataFrame({"y": rng.normal(size=n), "x": pd.array(np.resize(values, n), "string")})
        for values, n in runs
    ]


@given(runs=runs, seed=seeds)
@pytest.mark.parametrize("as_file", [False, True])
def test_the_order_of_rows(tmp_path_factory, as_file, runs, seed):
    table, path = pd.concat(tables_of(runs, seed)), tmp_path_factory.mktemp("rows") / "d.csv"
    orders = table, table[::-1], table.sample(frac=1, random_state=seed)
    with pytest.MonkeyPatch.context() as patch:
        whole = outcome(saved_as(path, table) if as_file else table)
        patch.setattr(records, "CHUNK_BYTES", 120)
        patch.setattr(frames, "_CHUNK_ROWS", 5)
        are_the_same(whole, *(outcome(saved_as(path, t) if as_file else t) for t in orders))


def as_typed(table):
    try:
        return table.astype({"x": "Float64"})
    except ValueError:
        return table


WRITERS = [
    lambda path, table: saved_as(path.with_suffix(".csv"), table),
    lambda path, table: saved_as(path, table),
    lambda path, table: saved_as(path, as_typed(table)),
    lambda path, table: saved_as(path, table.astype({"x": "category"})),
]


@given(runs=runs, seed=seeds, writers=st.lists(st.sampled_from(WRITERS), min_size=3, max_size=3))
def test_the_order_of_files(tmp_path_factory, runs, seed, writers):
    folder, tables = tmp_path_factory.mktemp("files"), tables_of(runs, seed)
    paths = [writers[i](folder / f"{i}.parquet", table) for i, table in enumerate(tables)]
    are_the_same(outcome(paths), outcome(paths[::-1]), outcome(paths[1:] + paths[:1]))


@pytest.mark.parametrize("order", [1, -1])
def test_numbers_in_one_file_and_text_in_another(order, tmp_path):
    paths = [
        saved_as(tmp_path / "a.parquet", steps()),
        saved_as(tmp_path / "b.parquet", steps().astype({"x": str})),
    ]
    are_the_same(outcome(steps()), outcome(paths[::order]))


@given(seed=seeds)
def test_the_container_of_a_category(tmp_path_factory, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("container")
    table = steps([*"abcdefgh"]).sample(frac=1, random_state=rng)
    polars = pl.from_pandas(table).with_columns(pl.col("x").cast(pl.Categorical))
    polars.write_parquet(folder / "polars.parquet")
    containers = [
        table.astype({"x": "category"}),
        table.to_dict("list"),
        polars,
        polars.to_arrow(),
        pa.table({"y": table.y, "x": pa.array(table.x).dictionary_encode()}),
        folder / "polars.parquet",
        *(saved_as(folder / name, table) for name in ("d.csv", "d.xlsx", "d.parquet")),
    ]
    are_the_same(outcome(steps([*"abcdefgh"])), *map(outcome, containers))


@given(orders=st.lists(st.permutations([*"abcd"]).map(lambda p: p[:3]), min_size=2, max_size=3))
def test_files_that_each_order_their_levels(tmp_path_factory, orders):
    folder = tmp_path_factory.mktemp("levels")
    paths = [
        saved_as(folder / f"{i}.parquet", steps().assign(x=pd.Categorical(order * 16, order)))
        for i, order in enumerate(orders)
    ]
    are_the_same(outcome(paths), outcome(paths[::-1]))


def test_files_that_agree_on_an_order_keep_it(tmp_path):
    paths = [
        saved_as(tmp_path / f"{i}.parquet", steps().assign(x=pd.Categorical(order * 24, order)))
        for i, order in enumerate([["mid", "high"], ["low", "mid"]])
    ]
    assert bl.mle("y ~ x", paths).names[1:] == ["x[T.mid]", "x[T.high]"]


def test_a_dot_tells_of_columns_that_only_later_files_have(tmp_path):
    paths = [
        saved_as(tmp_path / "a.csv", steps()),
        saved_as(tmp_path / "b.csv", steps().assign(z=1)),
    ]
    with warns("leaves out 'z'"):
        bl.mle("y ~ .", paths)
