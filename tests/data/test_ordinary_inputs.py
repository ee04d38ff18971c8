"""What other tools write, and what Python programs hold, is accepted."""

import array
import csv
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bayeslin as bl
from bayeslin._cli import main
from bayeslin._data.readers import records
from oracles import least_squares
from support import close, refused, saved_as, steps, warns, with_ones

TABLE = steps()
LINE = least_squares(with_ones(TABLE.x), TABLE.y)


def is_the_line(data):
    fit = bl.mle("y ~ x", data)
    assert (fit.names, fit.n) == (["Intercept", "x"], 48)
    close(fit.coef, LINE)


def test_a_folder_from_pandas_or_dask(tmp_path):
    import dask.dataframe as dd

    table = TABLE.assign(g=["a b", "c/d", None] * 16)
    table.to_parquet(tmp_path / "pandas.parquet", partition_cols=["x", "g"])
    dd.from_pandas(TABLE, 3).to_parquet(tmp_path / "dask", partition_on=["x"])
    for data in tmp_path / "pandas.parquet", tmp_path / "dask", f"{tmp_path}/dask/*/*.parquet":
        is_the_line(data)
    fit, expected = (bl.mle("y ~ .", data) for data in (tmp_path / "pandas.parquet", table))
    assert (fit.names, fit.n_dropped) == (expected.names, 16)
    close(fit.coef, expected.coef)


def test_a_folder_from_spark(tmp_path):
    for x, rows in TABLE.groupby("x"):
        (folder := tmp_path / f"x={x}").mkdir()
        pl.from_pandas(rows[["y"]]).write_parquet(folder / "part-00000-c000.snappy.parquet")
        (folder / ".part-00000-c000.snappy.parquet.crc").touch()
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "_temporary").mkdir()
    saved_as(tmp_path / "_temporary" / "part.parquet", TABLE)
    is_the_line(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with refused("Delta.*deleted rows"):
        bl.mle("y ~ x", tmp_path)


def test_a_folders_parts_keep_their_order(tmp_path):
    with refused("no Parquet files"):
        bl.mle("y ~ x", tmp_path)
    for i in range(12):
        saved_as(tmp_path / f"part.{i}.parquet", TABLE[4 * i : 4 * i + 4])
    close(bl.mle("y ~ x", TABLE).predict(tmp_path), with_ones(TABLE.x) @ LINE)


@pytest.mark.parametrize("name", ["d.csv", "d.xlsx"])
@pytest.mark.parametrize("word", [".", "..", ":"])
def test_other_words_for_missing(name, word, tmp_path, capsys):
    gaps = pd.DataFrame({"y": [3, 4], "x": [word, None]})
    path = saved_as(tmp_path / name, pd.concat([TABLE, gaps]))
    with refused("--missing"):
        bl.mle("y ~ x", path)
    is_the_line(bl.Files(path, missing=word))
    assert main(["fit", "y ~ x", str(path), "--json", "--missing", "?", "--missing", word]) == 0
    assert json.loads(capsys.readouterr().out)["n_dropped"] == 2
    path = saved_as(path, steps([*"abcdefg", word]))
    with warns("the level.*--missing"):
        bl.mle("y ~ x", path)
    assert bl.mle("y ~ x", bl.Files(path, missing=[word])).n_dropped == 6


@pytest.mark.parametrize("name", ["d.csv", "d.xlsx", "d.parquet"])
def test_a_number_for_missing(name, tmp_path):
    path = saved_as(tmp_path / name, pd.concat([TABLE, pd.DataFrame({"y": [-999.0], "x": [1]})]))
    is_the_line(bl.Files(path, missing="-999"))


def test_missing_replaces_the_usual_words(tmp_path):
    path = saved_as(tmp_path / "d.csv", TABLE.to_csv(index=False) + "3,NA\n")
    with refused("line 50.*'NA' is not a number"):
        bl.mle("y ~ x", bl.Files(path, missing="."))


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_NONNUMERIC, csv.QUOTE_MINIMAL])
def test_rs_write_table(separator, quoting, tmp_path):
    table = TABLE.assign(g="a b").set_axis([str(i + 1) for i in range(48)])
    path = tmp_path / "d.txt"
    table.to_csv(path, sep=separator, index_label=False, quoting=quoting)
    if (separator, quoting) == (",", csv.QUOTE_MINIMAL):
        with warns("one name short"):
            is_the_line(path)
    else:
        is_the_line(path)


def test_a_decimal_comma_in_every_row_is_not_a_row_name(tmp_path):
    with refused("line 2: the row has 3 values"):
        bl.mle("y ~ x", saved_as(tmp_path / "d.csv", "y,x\n3,1,5\n5,2,5\n8,3,5\n"))


@pytest.mark.parametrize("ending", [",", ",,", ", "])
def test_a_comma_at_the_end_of_every_data_row(ending, tmp_path):
    rows = TABLE.to_csv(index=False, header=False).replace("\n", f"{ending}\n")
    is_the_line(saved_as(tmp_path / "d.csv", f"y,x\n{rows}"))
    with refused("line 146: the row has"):
        bl.mle("y ~ x", saved_as(tmp_path / "d.csv", f"y,x\n{rows * 3}1,2{ending}5\n"))


@pytest.mark.parametrize("note", ["\nfirst", "\r\nboth\r\n", "\n", ", and\nmore"])
@pytest.mark.parametrize("chunk_bytes", [4 << 20, 50])
def test_a_quoted_cell_may_start_with_a_line_break(note, chunk_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_BYTES", chunk_bytes)
    table = TABLE.assign(note=["", note, "ok"] * 16)
    for columns in ["y", "x", "note"], ["note", "y", "x"]:
        is_the_line(saved_as(tmp_path / "d.csv", table[columns]))


@pytest.mark.parametrize("ending", [" UTC", ".000000 UTC", " GMT", " +0000"])
def test_times_in_utc(ending, tmp_path):
    times = pd.date_range("2024-01-05 12:00", periods=8, tz="UTC")
    path = saved_as(tmp_path / "d.csv", steps(times.strftime(f"%Y-%m-%d %H:%M:%S{ending}")))
    close(bl.mle("y ~ x", path).coef, bl.mle("y ~ x", steps(times)).coef)


def test_one_column_with_decimal_commas(tmp_path):
    path = saved_as(tmp_path / "d.csv", "x\n1,5\n2,5\n3,5\n")
    fit = bl.mle("y ~ x", TABLE)
    close(fit.predict(bl.Files(path, decimal=",")), with_ones([1.5, 2.5, 3.5]) @ LINE)
    with refused("--decimal"):
        fit.predict(path)


def test_a_named_series_is_a_table_of_one_column():
    fit = bl.mle("y ~ x", TABLE)
    for series in TABLE.x, pl.from_pandas(TABLE.x), TABLE.x.to_xarray():
        close(fit.predict(series), with_ones(TABLE.x) @ LINE)
    close(fit.predict(TABLE.iloc[3]), [LINE @ [1, 3]])
    close(bl.mle("y ~ 1", TABLE.y).coef, [TABLE.y.mean()])
    with refused("no column 'x'"):
        fit.predict(TABLE.y)


class Tensor:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.values, dtype)


@pytest.mark.parametrize(
    "wrap",
    [
        Tensor,
        pd.Series.to_xarray,
        lambda v: array.array("d", v),
        lambda v: np.c_[v].view(np.matrix),
    ],
)
def test_whatever_numpy_takes(wrap):
    x, y = wrap(TABLE.x), wrap(TABLE.y)
    is_the_line({"x": x, "y": y})
    fit = bl.mle(x, y, weights=wrap(TABLE.x * 0 + 1))
    close(fit.predict(x), with_ones(TABLE.x) @ LINE)


def test_an_array_with_named_fields():
    is_the_line(TABLE.to_records())
    fit = bl.mle(TABLE[["x"]].to_records(index=False), TABLE.y)
    close(fit.predict(TABLE.to_records()), with_ones(TABLE.x) @ LINE)


class Once:
    def __init__(self, table):
        self.reader = pa.table(table).to_reader(10)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.reader.__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize("stream", [Once, lambda table: pa.table(table).to_reader(10)])
def test_a_stream_that_can_be_read_once(stream):
    fits = {formula: bl.fit(formula, TABLE) for formula in ("y ~ x", "y ~ 1")}
    close(bl.compare(fits, stream(TABLE)).table()["elpd"], bl.compare(fits, TABLE).table()["elpd"])
    data = stream(TABLE)
    close(bl.loo(bl.fit("y ~ x", data), data).elpd, bl.loo(fits["y ~ x"], TABLE).elpd)
    by_position = bl.mle(TABLE.x.to_numpy(), TABLE.y)
    close(by_position.predict(stream(TABLE[["x"]])), with_ones(TABLE.x) @ LINE)


@pytest.mark.parametrize(
    ("name", "write", "hint"),
    [
        ("d.dta", TABLE.to_stata, "Stata.*read_stata"),
        ("d.feather", TABLE.to_feather, "read_feather"),
        ("d.json", TABLE.to_json, "JSON.*read_json"),
        ("d.rds", lambda path: TABLE.to_csv(path, compression="gzip"), r"R file.*write\.csv"),
        ("d.zip", TABLE.to_csv, "Unpack"),
    ],
)
def test_a_format_that_is_not_read_is_named(name, write, hint, tmp_path):
    write(tmp_path / name)
    with refused(hint):
        bl.mle("y ~ x", tmp_path / name)
    is_the_line(saved_as(tmp_path / name, TABLE.to_csv()))  # text is read under any name
