"""The same data give the same fit, whether from a frame, a file, a query or the command line."""

import decimal
import fractions
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet
import pytest

import bayeslin as bl
from support import close, refused, saved_as, steps, warns

TABLE = steps()
LINE = np.polyfit(TABLE.x, TABLE.y, 1)[::-1]


def command(*words):
    """In a process of its own, where Arrow has not yet met pandas."""
    call = [sys.executable, "-m", "bayeslin", *map(str, words)]
    return subprocess.run(call, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("kind", ["periods", "durations"])
def test_the_command_line_reads_pandas_types_as_python_does(kind, tmp_path):
    hours = pd.to_timedelta(7 * (np.arange(48) % 5), unit="h").as_unit("ns")
    table = TABLE.assign(span=hours)
    formula = "y ~ x + C(span)"
    if kind == "periods":
        table["x"] = pd.period_range("2020Q1", periods=8, freq="Q")[TABLE.x]
    path = saved_as(tmp_path / "d.parquet", table)
    expected = bl.mle(formula, table)
    command("fit", formula, path, "--method", "mle", "-o", tmp_path / "m.npz")
    fit = bl.load(tmp_path / "m.npz")
    assert fit.names == expected.names
    close(fit.coef, expected.coef)
    if kind == "periods":
        first_row = command("predict", tmp_path / "m.npz", path).splitlines()[1].split(",")
        assert first_row[1:3] == ["2020Q1", "0 days 00:00:00"]
        close(float(first_row[3]), expected.predict(table)[0])


def test_an_index_is_a_column_only_where_it_is_named(tmp_path):
    table = TABLE.assign(unit=np.arange(48) % 6, wave=np.arange(48) // 6)
    indexed = table.set_index(["unit", "wave"])
    indexed.to_parquet(path := tmp_path / "d.parquet")
    for data in indexed, path, pa.table(indexed):
        fit = bl.mle("y ~ .", data)
        assert fit.names == ["Intercept", "x"]
        close(fit.coef, LINE)
        close(bl.mle("y ~ x | unit", data).coef, bl.mle("y ~ x | unit", table).coef)
    close(bl.mle(pa.table(indexed[["x"]]), indexed.y.to_numpy()).coef, LINE)


def test_an_index_of_which_only_the_ends_are_stored_is_a_column_too(tmp_path):
    years = pd.RangeIndex(1900, 1996, 2, name="year")
    indexed = TABLE.set_axis(years)
    indexed.to_parquet(path := tmp_path / "d.parquet", row_group_size=20)
    expected = bl.mle("y ~ x + year", TABLE.assign(year=years.to_numpy()))
    for data in indexed, path, pa.table(indexed):
        close(bl.mle("y ~ x + year", data).coef, expected.coef)
        assert bl.mle("y ~ .", data).names == ["Intercept", "x"]


@pytest.mark.parametrize(
    "number",
    [fractions.Fraction, decimal.Decimal, lambda k: decimal.Decimal(k) if k % 2 else float(k)],
)
def test_every_type_of_number_is_a_number(number):
    close(bl.mle("y ~ x", {"y": TABLE.y, "x": [number(k) for k in TABLE.x]}).coef, LINE)


@pytest.mark.skipif(not hasattr(pl, "Int128"), reason="this Polars has no such type")
def test_integers_of_128_bits_are_numbers():
    table = pl.DataFrame(
        {"y": TABLE.y.to_numpy(), "x": pl.Series(TABLE.x.tolist(), dtype=pl.Int128)}
    )
    close(bl.mle("y ~ x", table).coef, LINE)
    close(bl.mle(table["x"], table["y"]).coef, LINE)


@pytest.mark.skipif(not hasattr(pl, "Int128"), reason="this Polars has no such type")
def test_integers_of_128_bits_label_folds():
    rng, codes = np.random.default_rng(0), np.arange(200) % 20
    rows = {"x": rng.normal(size=200), "y": rng.normal(size=200)}
    long_ids = pl.Series([2**70 + int(code) for code in codes], dtype=pl.Int128)
    fit = bl.fit("y ~ x", rows)
    for ask in (
        lambda ids: bl.ridge("y ~ x", rows, folds=ids).coef,
        lambda ids: bl.loo(fit, rows, by=ids).elpd,
    ):
        close(ask(long_ids), ask(codes))


SOURCES = {
    "LazyFrame": lambda csv, parquet: pl.scan_csv(csv),
    "chunks": lambda csv, parquet: pd.read_csv(csv, chunksize=10),
    "frames": lambda csv, parquet: [TABLE[:9], pa.table(TABLE[9:])],
    "generator": lambda csv, parquet: (TABLE[i : i + 12] for i in range(0, 48, 12)),
    "paths": lambda csv, parquet: csv.parent.glob("*.csv"),
    "Dataset": lambda csv, parquet: pyarrow.dataset.dataset(parquet),
    "Scanner": lambda csv, parquet: pyarrow.dataset.dataset(parquet).scanner(),
    "ParquetFile": lambda csv, parquet: pyarrow.parquet.ParquetFile(parquet),
}


@pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)
def test_queries_and_iterators_can_be_read_again(make, tmp_path):
    data = make(saved_as(tmp_path / "d.csv", TABLE), saved_as(tmp_path / "d.parquet", TABLE))
    fit = bl.fit("y ~ x", data)
    close(fit.coef, LINE)
    close(fit.predict(data), LINE[0] + LINE[1] * TABLE.x)
    close(bl.loo(fit, data).rmse, bl.loo(fit, TABLE).rmse)


def test_a_file_is_known_by_its_bytes(tmp_path):
    (folder := tmp_path / "parts").mkdir()
    TABLE.to_parquet(folder / "df.parquet.gzip", compression="gzip")
    TABLE.to_parquet(tmp_path / "part-00000")
    TABLE.to_csv(tmp_path / "d.csv.gzip", compression="gzip")
    TABLE.assign(PAR1=0)[["PAR1", "x", "y"]].to_csv(tmp_path / "d.csv", index=False)
    for name in "parts/df.parquet.gzip", "parts", "part-00000", "d.csv.gzip", "d.csv":
        close(bl.mle("y ~ x", tmp_path / name).coef, LINE)
    with open(tmp_path / "d.csv", "rb") as file:
        close(bl.mle("y ~ x", file).coef, LINE)


@pytest.mark.parametrize(
    ("data", "way"),
    [("s3://bucket/d.csv", "Download it"), ([(1, 2)], "DataFrame"), (iter([]), "no rows left")],
)
def test_what_is_not_read_is_told_how(data, way):
    with refused(way):
        bl.mle("y ~ x", data)


def test_naming_a_word_for_missing_loses_no_usual_one_silently(tmp_path):
    table = TABLE.astype({"x": object}).assign(g=["a", "b", "NA"] * 16)
    table.loc[:1, "x"] = "NA", "?"
    path = saved_as(tmp_path / "d.csv", table)
    assert bl.mle("y ~ x + g", bl.Files(path, missing=["?", ""])).n_dropped == 2
    saved_as(path, table[1:])
    with warns("level 'NA'.*missing=\\['\\?', 'NA'\\]"):
        bl.mle("y ~ x + g", bl.Files(path, missing="?"))
    assert bl.mle("y ~ x + g", bl.Files(path, missing=["?", "NA"])).n_dropped == 17
