"""Values that could be read wrongly are read rightly, or get a warning, or are refused."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal
from fractions import Fraction

import matplotlib.pyplot as plt
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bayeslin as bl
from bayeslin._data.readers import records
from support import close, refused, saved_as, steps, warns

K, Y = steps().x.to_numpy(), steps().y.to_numpy()
SLOPE = np.polyfit(K, Y, 1)[0]
each_format = pytest.mark.parametrize("name", ["d.csv", "d.xlsx", "d.parquet"])


def spelt(pattern):
    return steps([pattern.format(k=k, n=k + 1) for k in range(8)])


def slope(data):
    fit = bl.mle("y ~ x", data)
    assert fit.names == ["Intercept", "x"]
    return fit.coef[1]


def sheet(path, cells):
    book = openpyxl.Workbook()
    for row in [("y", "x"), *zip(Y, cells, strict=True)]:
        book.active.append(row)
    book.save(path)
    return path


QUANTITIES = [
    *["10:3{k}:05", "{k}:45", "{n}:30 PM", "C$1{k}.50", "USD {k}", "R$ {k},50", "₹{k}00", "{k} kg"],
    *[
        "{k}.5 CHF",
        "{n}k",
        "5'{k}\"",
        "{n}/9",
        "<{n}",
        "{k}h 30m",
        "{k} days",
        "PT{k}M",
        "2024-0{n}",
    ],
    *["201{k}Q1", "Q1 201{k}", "Jan 201{k}", "2024-W0{n}", "{k}°C"],
]


@pytest.mark.parametrize("pattern", QUANTITIES)
def test_text_like_a_quantity_is_not_silently_a_category(pattern, tmp_path):
    for data in spelt(pattern), saved_as(tmp_path / "d.csv", spelt(pattern)):
        with warns(r"'x'.*quantities.*C\(x\)") as caught:
            fit = bl.mle("y ~ x", data)
        assert len(caught) == 1
        close(fit.coef, bl.mle("y ~ C(x)", data).coef)


def test_whole_numbers_that_a_frame_keeps_as_text():
    with warns("quantities"):
        assert len(bl.mle("y ~ x", spelt("{k}")).names) == 8
    assert len(bl.mle("y ~ x", spelt("{k}").astype({"x": "category"})).names) == 8


@pytest.mark.parametrize(
    "pattern",
    ["A{k}", "site {k}", "store_{k}", "{n}0-{n}9", "{n}0 to {n}9", "({k}, {n}]", "ID-{k}"],
)
def test_names_and_bands_are_categories(pattern):
    assert len(bl.mle("y ~ x", spelt(pattern)).names) == 8


TYPED = {
    "days": (pd.period_range("2024-01-01", periods=8, freq="D"), 1),
    "weeks": (pd.period_range("2024-01-01", periods=8, freq="W"), 7),
    "hours": (pd.period_range("2024-01-01", periods=8, freq="h"), 1 / 24),
    "durations": (pd.to_timedelta(np.arange(8) * 36, "h"), 1.5),
    "times": ([dt.time(3 * k, 30) for k in range(8)], 1 / 8),
    "decimals": ([Decimal(k) / 4 for k in range(8)], 1 / 4),
}


@pytest.mark.parametrize(("values", "step"), TYPED.values(), ids=TYPED)
def test_a_typed_value_is_a_number(values, step, tmp_path):
    table = steps(values)
    for data in table, pa.table(table), saved_as(tmp_path / "d.parquet", table):
        close(slope(data), SLOPE / step)


def test_objects_of_mixed_types_keep_their_values():
    close(slope({"y": Y, "x": [Fraction(int(k), 4) for k in K]}), 4 * SLOPE)
    times = [dt.datetime(2024, 1, 1, k) if k else dt.date(2024, 1, 1) for k in K]
    close(slope({"y": Y, "x": times}), 24 * SLOPE)


def test_a_period_is_the_day_that_it_starts(tmp_path):
    months = pd.period_range("2024-01", periods=8, freq="M")
    fit = bl.mle("y ~ x", steps(months))
    close(fit.coef, bl.mle("y ~ x", steps(months.to_timestamp())).coef)
    close(fit.predict({"x": months.asfreq("D", "start")}), fit.predict({"x": months}))
    assert bl.mle("y ~ C(x)", steps(months)).names[1] == "C(x)[T.2024-02]"
    with warns("far outside"), warns("periods where a number is needed"):
        bl.mle("y ~ x", steps()).predict({"x": months})
    path = saved_as(tmp_path / "d.parquet", steps(months))
    code = f"import bayeslin as bl; print(bl.mle('y ~ x', {str(path)!r}).coef[1])"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    close(float(printed), fit.coef[1])  # where pandas has not yet told Arrow of periods


@pytest.mark.parametrize("hours", [2, 36, 1000, -5])
def test_a_workbooks_durations_are_days(hours, tmp_path):
    path = sheet(tmp_path / "d.xlsx", [dt.timedelta(hours=hours * int(k + 1)) for k in K])
    close(bl.mle("y ~ x", path).coef, np.polyfit((K + 1) * hours / 24, Y, 1)[::-1])


def test_a_workbooks_times_of_day_and_early_dates(tmp_path):
    path = sheet(tmp_path / "d.xlsx", [dt.time(3 * k, 30) for k in K])
    close(slope(path), 8 * SLOPE)
    assert bl.mle("y ~ C(x)", path).names[1] == "C(x)[T.03:30:00]"
    dates = [dt.datetime(1901, 1, 1 + k) for k in K]
    close(bl.mle("y ~ x", sheet(path, dates)).coef, bl.mle("y ~ x", {"y": Y, "x": dates}).coef)


CLOCK = pd.date_range("2024-01-05", periods=8, freq="h")
TOKYO = CLOCK.tz_localize("Asia/Tokyo")


@pytest.mark.parametrize(("fitted", "other"), [(TOKYO, CLOCK), (CLOCK, TOKYO)])
def test_times_with_and_without_a_zone(fitted, other, tmp_path):
    bl.fit("y ~ x", steps(fitted)).save(tmp_path / "m.npz")
    fit = bl.load(tmp_path / "m.npz")
    close(fit.predict(saved_as(tmp_path / "a.csv", steps(fitted))), fit.predict(steps(fitted)))
    for mix in (
        lambda: fit.predict(steps(other)),
        lambda: fit.update(saved_as(tmp_path / "b.csv", steps(other))),
        lambda: bl.fit("y ~ x", [tmp_path / "a.csv", tmp_path / "b.csv"]),
        lambda: bl.fit("y ~ x", steps([*fitted[:4], *other[4:]])),
        lambda: sum(bl.sufficient_stats("y ~ x", steps(times)) for times in (fitted, other)),
    ):
        with warns("'x' has times with a zone and times without"):
            mix()


def test_other_zones_and_plots_are_no_mixture():
    fit = bl.fit("y ~ x", steps(TOKYO))
    close(fit.predict({"x": TOKYO.tz_convert("Europe/Paris")}), fit.predict({"x": TOKYO}))
    plt.switch_backend("agg")
    assert bl.plot.curve(fit, steps(TOKYO)).lines
    plt.close("all")


@pytest.mark.parametrize("pattern", ["24/01/0{n}", "24.01.0{n}", "24-01-0{n}", "99/01/0{n}"])
def test_a_year_that_may_come_first(pattern, tmp_path):
    path = saved_as(tmp_path / "d.csv", spelt(pattern))
    with refused("ambiguous.*--date-order"):
        slope(path)
    close(slope(bl.Files(path, date_order="ymd")), SLOPE)


def test_short_dates_that_are_likely_day_first(tmp_path):
    path = saved_as(tmp_path / "d.csv", spelt("2{k}/01/24"))
    with warns("day first.*--date-order"):
        close(slope(path), SLOPE)
    close(slope(bl.Files(path, date_order="dmy")), SLOPE)
    path = saved_as(path, spelt("12/12/0{n}"))
    close(slope(bl.Files(path, date_order="ymd")), SLOPE)


TICKED = ["1", "2", "3", "1,2", "1,3", "2,3", "4", "2,4"]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_ticked_boxes_beside_decimal_points(separator, tmp_path):
    path = saved_as(tmp_path / "d.csv", steps(TICKED), sep=separator)
    with refused(r"'x': '1,2' is ambiguous.*C\(x\).*--decimal"):
        slope(path)
    assert len(bl.mle("y ~ C(x)", path).names) == 8


def test_the_option_settles_commas_beside_points(tmp_path):
    path = saved_as(tmp_path / "d.csv", spelt("{k},5"))
    with refused("ambiguous"):
        slope(path)
    close(slope(bl.Files(path, decimal=",")), SLOPE)


def test_ticked_boxes_beside_typed_numbers(tmp_path):
    for data in steps(TICKED), saved_as(tmp_path / "d.xlsx", steps(TICKED)):
        with warns(r"'1,2'.*list.*C\(x\)"):
            slope(data)


def test_a_point_of_thousands_beside_decimal_commas(tmp_path):
    path = saved_as(tmp_path / "d.csv", spelt("{n}.000"), decimal=",")
    with refused("'x': '1.000' is ambiguous.*--decimal"):
        slope(path)
    close(slope(bl.Files(path, decimal=",")), SLOPE / 1000)


@pytest.mark.parametrize("late", ['"3,25",2.000\n', '3,"2,25"\n'])
def test_a_decimal_comma_that_comes_late(late, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_BYTES", 200)
    text = "y,x\n" + "".join(f"{i % 5},{1 + i % 7}.000\n" for i in range(300)) + late
    with refused("'1.000' is ambiguous"):
        slope(saved_as(tmp_path / "d.csv", text))


def test_a_workbooks_text_with_points_of_thousands(tmp_path):
    cells, x = ["1.000", "2.500", 1.125, "500"], [1000, 2500, 1.125, 500]
    path = sheet(tmp_path / "d.xlsx", cells * 12)
    close(slope(bl.Files(path, decimal=",")), np.polyfit(x * 12, Y, 1)[0])
    for cell, value in ("3,25", 3.25), ("1.000.000", 1e6):
        close(
            slope(sheet(path, [*cells[:3], cell] * 12)), np.polyfit([*x[:3], value] * 12, Y, 1)[0]
        )


def with_summary(label, at):
    table = steps().assign(name=[f"r{i}" for i in range(48)], note="")[["name", "note", "y", "x"]]
    total = pd.DataFrame([[*label, Y.sum(), K.sum()]], columns=table.columns)
    footnote = pd.DataFrame({"name": ["Source: our survey"]})
    return pd.concat([table[:at], total, table[at:], footnote])


@pytest.mark.parametrize("name", ["d.csv", "d.xlsx"])
@pytest.mark.parametrize("at", [0, 20, 48])
@pytest.mark.parametrize(
    "label", [("Total", ""), ("", "TOTAL:"), ("East", "Subtotal"), ("East total", ""), ("Mean", "")]
)
def test_a_summary_row_is_pointed_out_wherever_it_stands(name, at, label, tmp_path):
    with warns(f"row of .*{name}.* is labelled '{label[1] or label[0]}'") as caught:
        slope(saved_as(tmp_path / name, with_summary(label, at)))
    assert len(caught) == 1


def test_a_total_in_the_middle_of_a_long_file(tmp_path):
    rows = "".join(f"a,{i % 5},{i % 7}\n" for i in range(20_000))
    with warns("'Total'"):
        slope(saved_as(tmp_path / "d.csv", f"name,y,x\n{rows}Total,4e4,6e4\n{rows}"))


def test_a_total_in_a_frame(tmp_path):
    table = with_summary(("Total", ""), 48)
    for data in table, table.set_index("name"):
        with warns("'Total'"):
            slope(data)
    with warns("'Total'"):
        bl.mle("y ~ x", saved_as(tmp_path / "d.parquet", steps([*"abcdefg", "Total"])))


@each_format
def test_a_level_called_average_is_no_summary(name, tmp_path):
    table = steps().assign(rating=["Good", "Poor", "Average"] * 16)[["rating", "y", "x"]]
    close([slope(table), slope(saved_as(tmp_path / name, table))], [SLOPE, SLOPE])


def test_dropped_rows_are_explained_by_column_and_cause(tmp_path):
    table = steps().assign(country=["DE", "FR", "NA", "US"] * 12)
    table.loc[0, "x"] = np.nan
    path, told = saved_as(tmp_path / "d.csv", table), "12 in country (NA), 1 in x"
    with warns("'country', 'NA' is read as missing.*--missing"):
        fit, ridge = bl.fit("y ~ x + country", path), bl.ridge("y ~ x + country", path)
    fit.save(tmp_path / "m.npz")
    for model in fit, ridge, bl.load(tmp_path / "m.npz"):
        assert f"35 used, 13 dropped for missing values: {told}" in str(model)
    assert "24 in country (NA), 2 in x" in str(fit.update(path))
    assert bl.fit("y ~ x + country", bl.Files(path, missing="")).n == 47
    assert bl.fit("y ~ x + country", bl.Files(path, missing="NA")).n == 35


def test_losing_over_half_of_the_rows_warns(tmp_path):
    path = saved_as(tmp_path / "d.xlsx", steps().assign(g=np.repeat([*"abc"], 16)))
    whole, book = bl.fit("y ~ x + g", path), openpyxl.load_workbook(path)
    for first in range(2, 50, 4):
        book.active.merge_cells(f"C{first}:C{first + 3}")
    book.save(path)
    for read in lambda: bl.fit("y ~ x + g", path), lambda: whole.update(path):
        with warns(r"36 of 48 rows: 36 in g \(empty\).*merged"):
            read()


def test_labels_in_another_order():
    table = steps().assign(w=1.0 + K)
    mixed = table.sample(frac=1, random_state=0)
    fit = bl.fit(table[["x"]], table.y)
    for call in (
        lambda: bl.fit(table[["x"]], mixed.y),
        lambda: bl.fit(table.x, mixed[["y"]]),
        lambda: bl.fit(table[["x"]].to_numpy(), table.y, counts=mixed.w),
        lambda: bl.fit("y ~ x", table, weights=mixed.w),
        lambda: bl.ridge("y ~ x", table, folds=mixed.x),
        lambda: bl.fit("y ~ x", {"x": table.x, "y": mixed.y}),
        lambda: fit.update(table[["x"]], mixed.y),
        lambda: fit.predictive(table[["x"]], weights=mixed.w),
    ):
        with warns("row labels.*another order"):
            call()
    close(bl.mle(mixed[["x"]], mixed.y).coef[1], SLOPE)
    close(bl.mle(table[["x"]], table.y.set_axis(table.index + 20)).coef[1], SLOPE)


def test_one_level_has_one_spelling(tmp_path):
    spellings = [f"{k}{['', '.0', '.000', '.00000'][i // 12]}" for i, k in enumerate(K)]
    table, plain = steps().assign(x=spellings), bl.mle("y ~ C(x)", steps())
    for data in table, saved_as(tmp_path / "d.csv", table):
        fit = bl.mle("y ~ C(x)", data)
        assert fit.names == plain.names
        close(fit.coef, plain.coef)
        close(plain.predict(data), plain.predict(steps()))


def test_a_formula_or_a_saved_model_may_keep_the_long_spelling(tmp_path):
    table, expected = spelt("{k}.000"), bl.mle("y ~ C(x)", steps()).predict(steps())
    for term in f"C(x, levels={list(table.x[:8])})", "C(x, Treatment('3.000'))":
        bl.mle(f"y ~ {term}", table).save(tmp_path / "m.npz")
        for new in table, steps():
            close(bl.load(tmp_path / "m.npz").predict(new), expected)
    close(bl.mle("y ~ I(x == '3.000')", table).coef, bl.mle("y ~ I(x == 3)", steps()).coef)


def test_a_thousand_is_not_one(tmp_path):
    table = steps(["1", "10", "100", "1.000"] * 2)
    path = saved_as(tmp_path / "d.csv", table, sep=";", decimal=",")
    assert len(bl.mle("y ~ C(x)", bl.Files(path, decimal=",")).names) == 4
    with warns("two spellings"):
        assert len(bl.mle("y ~ C(x)", path).names) == 4


@pytest.mark.parametrize(
    "pair", [("Male", "male"), ("1.5", "1.50"), ("07", "7"), ("1,000", "1000"), ("a b", "a  b")]
)
def test_levels_that_may_be_one(pair, tmp_path):
    path = saved_as(tmp_path / "d.csv", steps(list(pair) * 4))
    with warns("two spellings.*levels="):
        bl.mle("y ~ C(x)", path)
    assert len(bl.mle(f"y ~ C(x, levels={list(pair)})", path).names) == 2


def test_a_day_is_one_level_as_text_and_as_a_type(tmp_path):
    table = steps(pd.date_range("2024-01-01", periods=8))
    fit = bl.mle("y ~ C(x)", table)
    close(fit.predict(saved_as(tmp_path / "d.csv", table)), fit.predict(table))


@pytest.mark.parametrize(
    "values",
    [
        pd.Categorical(range(8)),
        pd.Categorical(np.arange(8) / 2),
        pd.Categorical([True, False] * 4),
        pd.Categorical([*"abcdefgh"], [*"hgfedcba"]),
        pd.array(range(8), "Int16"),
        ["NA", "EU", "null", "AS"] * 2,
    ],
)
def test_parquet_gives_what_its_frame_gives(values, tmp_path):
    table = steps(values)[::-1]
    fit, expected = bl.mle("y ~ x", saved_as(tmp_path / "d.parquet", table)), bl.mle("y ~ x", table)
    assert fit.names == expected.names == bl.mle("y ~ x", pa.table(table)).names
    close(fit.coef, expected.coef)


def test_a_polars_enum_keeps_its_order(tmp_path):
    kind = pl.Enum(["low", "mid", "high"])
    table = pl.DataFrame({"y": Y, "x": pl.Series(["high", "low", "mid"] * 16, dtype=kind)})
    table.write_parquet(tmp_path / "d.parquet")
    for data in table, tmp_path / "d.parquet":
        assert bl.mle("y ~ x", data).names[1:] == ["x[T.mid]", "x[T.high]"]


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!"])
@pytest.mark.parametrize("values", [range(8), [*"abcdefgh"]])
def test_an_error_cell_is_not_a_blank(error, values, tmp_path):
    cells = steps(values).x.tolist()
    cells[5] = error
    path = sheet(tmp_path / "d.xlsx", cells)
    with refused(f"row 7, column 'x': '{error[:-1]}.*--missing"):
        bl.mle("y ~ x", path)
    assert bl.mle("y ~ x", bl.Files(path, missing=error)).n_dropped == 1
    cells[5] = "#N/A"
    assert bl.mle("y ~ x", sheet(path, cells)).n_dropped == 1


@pytest.mark.parametrize("stray", ["red.", "ｒｅｄ"])
def test_a_level_with_a_stop_or_in_wide_letters_gets_a_warning(frame, stray):
    frame.loc[0, "g"] = stray
    with warns("two spellings"):
        bl.mle("y ~ g", frame)
