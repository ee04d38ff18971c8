"""A table gives the same fit however it was saved, or says exactly why it cannot."""

import gzip
import io
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayeslin as bl
from bayeslin._cli import main
from bayeslin._data.readers import records
from support import close, refused, warns

FORMULA = "price ~ size + town + sold + garden"


def houses():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "price": rng.uniform(900, 2e6, 30).round(2),
            "size": rng.uniform(20, 200, 30).round(1),
            "town": np.resize(["Zürich", "St. Gallen, SG", "Bern"], 30),
            "sold": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 300, 30), "D"),
            "garden": rng.random(30) < 0.5,
        }
    )
    table.loc[4, "size"] = np.nan
    return table


TABLE = houses()
CLEAN = TABLE.to_csv(index=False)


def csv(sep=",", decimal=".", **changed):
    return TABLE.assign(**changed).to_csv(index=False, sep=sep, decimal=decimal)


def prices(pattern, swap=None):
    return [pattern.format(value).translate(str.maketrans(swap or {})) for value in TABLE["price"]]


def dates(layout):
    return TABLE["sold"].dt.strftime(layout)


def with_lines(extra, at=10):
    lines = CLEAN.splitlines(keepends=True)
    return "".join([*lines[:at], extra, *lines[at:]])


FORMS = {
    "semicolons": csv(";"),
    "tabs": csv("\t"),
    "decimal commas": csv(";", ","),
    "decimal commas in quotes": csv(",", ","),
    "byte order mark": "\ufeff" + CLEAN,
    "accents as two characters": CLEAN.replace("ü", "u\u0308", 3),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "titles": 'Houses, sold in 2026\nprice\n"Source: a, b",,,,\n\n' + CLEAN,
    "sep= line": "sep=;\n" + csv(";"),
    "blank rows": with_lines("\n,,,,\n   \n") + "\n,,,,\n\n",
    "padded cells": csv(";").replace(";", " ;  "),
    "every cell in quotes": TABLE.to_csv(index=False, quoting=1),
    "empty columns at the end": CLEAN.replace("\n", ",,\n"),
    "an index column": TABLE.to_csv(),
    "line breaks in a note": csv(note='two\nlines, 5" long'),
    **{
        word: TABLE.to_csv(index=False, na_rep=word)
        for word in ["NA", "N/A", "null", "#N/A", " NA "]
    },
    "thousands": csv(price=prices("{:,.2f}")),
    "thousands with dots": csv(";", ",", price=prices("{:,.2f}", {",": ".", ".": ","})),
    "thousands with spaces": csv(";", ",", price=prices("{:,.2f}", {",": "\u202f", ".": ","})),
    "currency": csv(price=prices("${:,.2f}")),
    "header in capitals": CLEAN.replace("price,size,town", " PRICE , Size,Town "),
    "yes and no": csv(garden=np.where(TABLE["garden"], ["Yes", "yes"] * 15, "NO")),
    "day first": csv(sold=dates("%d/%m/%Y")),
    "month first": csv(sold=dates("%m/%d/%y")),
    "dotted dates": csv(";", sold=dates("%d.%m.%Y")),
    "named months": csv(sold=dates("%d-%b-%Y")),
    "dates with times": csv(sold=dates("%Y-%m-%dT%H:%M:%SZ")),
}


def same_as_clean(data):
    fit, clean = bl.fit(FORMULA, data), bl.fit(FORMULA, TABLE)
    assert (fit.names, fit.n, fit.n_dropped) == (clean.names, 29, 1)
    close(fit.coef / clean.coef, np.ones(6))


def saved(folder, text, name="houses.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


@pytest.mark.parametrize("chunk_bytes", [4 << 20, 100])
@pytest.mark.parametrize("form", FORMS)
def test_a_form_equals_the_clean_table(form, chunk_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_BYTES", chunk_bytes)
    same_as_clean(saved(tmp_path, FORMS[form]))


def test_dates_are_days_and_flags_are_ones():
    days = (TABLE["sold"] - pd.Timestamp("1970-01-01")).dt.days
    same_as_clean(TABLE.assign(sold=days, garden=TABLE["garden"].astype(int)))


def test_gzip(tmp_path):
    (tmp_path / "houses.csv.gz").write_bytes(gzip.compress(csv(";", ",").encode()))
    same_as_clean(tmp_path / "houses.csv.gz")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    same_as_clean("-")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(tmp_path, encoding):
    path = saved(tmp_path, CLEAN, encoding=encoding)
    with refused("--encoding"):
        bl.fit(FORMULA, path)
    same_as_clean(bl.Files(path, encoding=encoding))


def test_a_workbook(tmp_path):
    path = tmp_path / "houses.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Some houses"]}).to_excel(book, sheet_name="Notes")
        TABLE.to_excel(book, sheet_name="2026", index=False, startrow=3, startcol=1, na_rep="N/A")
    same_as_clean(path)
    with pd.ExcelWriter(path, mode="a") as book:
        TABLE.assign(size=TABLE["size"] / 3e12).to_excel(book, sheet_name="Tiny", index=False)
    with refused("--sheet"):
        bl.fit(FORMULA, path)
    close(
        bl.fit(FORMULA, bl.Files(path, sheet="Tiny")).coef[1], 3e12 * bl.fit(FORMULA, TABLE).coef[1]
    )
    book = openpyxl.load_workbook(path)
    book["2026"]["C12"] = "large"
    book.save(path)
    with refused("row 12, column 'size': 'large'"):
        bl.fit(FORMULA, bl.Files(path, sheet="2026"))


@pytest.mark.parametrize(
    ("text", "option", "settled", "x"),
    [
        ('y,x\n1,"1,234"\n2,"2,500"\n4,7\n', "--decimal", {"decimal": "."}, [1234, 2500, 7]),
        ("y;x\n1;1.234\n2;2.500\n4;7\n", "--decimal", {"decimal": ","}, [1234, 2500, 7]),
        (
            "y,x\n1,03/04/1970\n2,01/02/1970\n4,01/01/1970\n",
            "--date-order",
            {"date_order": "dmy"},
            [92, 31, 0],
        ),
    ],
)
def test_an_ambiguous_value_names_the_option(tmp_path, text, option, settled, x):
    with refused(f"line 2, column 'x'.*ambiguous.*{option}"):
        bl.mle("y ~ x", saved(tmp_path, text))
    close(
        bl.mle("y ~ x", bl.Files(saved(tmp_path, text), **settled)).coef,
        np.polyfit(x, [1, 2, 4], 1)[::-1],
    )


def test_a_late_value_settles_what_the_first_rows_leave_open(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_BYTES", 500)
    text = (
        "y;x;d\n"
        + "".join(f"{i % 7};1,{100 + i};0{1 + i % 9}/02/1970\n" for i in range(300))
        + "3;2,5;13/02/1970\n"
    )
    x, d = np.append(1.1 + np.arange(300) / 1000, 2.5), np.append(31 + np.arange(300) % 9, 43)
    close(
        bl.mle("y ~ x + d", saved(tmp_path, text)).coef,
        bl.mle(np.c_[x, d], np.append(np.arange(300) % 7, 3)).coef,
    )


@given(
    row=st.integers(0, 399),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    fault=st.sampled_from(["1,oops,a", "1,12%,a", "1,2", "1,2,a,b"]),
)
def test_a_fault_is_reported_at_its_line(tmp_path_factory, row, end, fault):
    lines = [
        f'{i % 5},{i},"a{end}b"' if i % 50 == 0 else f"{i % 5},{i},a" + end * (i % 70 == 0)
        for i in range(400)
    ]
    before = end.join(["Title", "y,x,note", *lines[:row], ""])
    path = saved(tmp_path_factory.mktemp("fault"), before + end.join([fault, *lines[row:]]))
    detail = f", column 'x': '{fault[2:-2]}'" if fault.count(",") == 2 else ": the row has"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "CHUNK_BYTES", 333)
        with refused(f"houses.csv, line {before.count(end) + 1}{detail}"):
            bl.fit("y ~ x", path)


def test_words_that_fill_the_first_rows_do_not_make_a_category(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_BYTES", 100)
    text = "y,x\n" + "1,pending\n" * 50 + "".join(f"{i % 3},{i}.5\n" for i in range(50))
    with refused("line 2, column 'x': 'pending'"):
        bl.fit("y ~ x", saved(tmp_path, text))


def test_an_unclosed_quote(tmp_path):
    with refused("line 3: a quote"):
        bl.fit("y ~ x", saved(tmp_path, 'y,x\n1,2\n3,"4\n5,6\n'))


def test_identifiers_under_a_dot():
    with refused(r"'\. - ref'"):
        bl.fit("price ~ .", TABLE.assign(ref=[f"H{i}" for i in range(30)]))
    with warns("identifier"):
        bl.fit("price ~ .", TABLE.assign(house_id=range(30)))
    assert "ref" not in str(
        bl.fit("price ~ . - ref", TABLE.assign(ref=[f"H{i}" for i in range(30)])).names
    )


@pytest.mark.parametrize(
    "formula", ["y ~ g", "y ~ C(a):C(b)", "y ~ " + "*".join(f"I(a + {i})" for i in range(30))]
)
def test_sizes_past_the_limits_are_refused(formula):
    i = np.arange(6000)
    with refused("limit|more than"):
        bl.fit(formula, {"y": i, "a": i % 300, "b": i % 299, "g": [f"g{k}" for k in i]})


def test_predict_passes_text_through_and_disarms_formulas(tmp_path, capsys):
    bl.fit("price ~ size", TABLE).save(tmp_path / "model.npz")
    text = 'zip,size,=note,change\n00011,50.0,=1+1,-5\n00012,1e2,"@SUM(A1), b",NA\n'
    assert main(["predict", str(tmp_path / "model.npz"), str(saved(tmp_path, text))]) == 0
    out = pd.read_csv(io.StringIO(capsys.readouterr().out), dtype=str, keep_default_na=False)
    assert out.iloc[:, :4].to_dict("list") == {
        "zip": ["00011", "00012"],
        "size": ["50.0", "1e2"],
        "'=note": ["'=1+1", "'@SUM(A1), b"],
        "change": ["-5", "NA"],
    }


def test_numbers_with_units_are_not_a_category(tmp_path):
    with refused("line 2, column 'size': '.* m²' is not a number"):
        bl.fit(FORMULA, saved(tmp_path, csv(size=[f"{size} m²" for size in TABLE["size"]])))


def test_a_total_row_is_pointed_out(tmp_path):
    with warns("last row.*'Total'"):
        bl.fit("y ~ x", saved(tmp_path, "name,y,x\na,1,1\nb,3,2\nc,2,3\nTotal,6,6\n,,\n"))


def test_an_empty_column_is_named(tmp_path):
    with refused("no complete rows.*'size'"):
        bl.fit("price ~ size", saved(tmp_path, csv(size=np.nan)))


@pytest.mark.parametrize(
    "text",
    [
        'y,x,choices\n1,1.125,"1,2"\n3,2.250,3\n2,3.375,"2,3"\n',
        "y;x;version\n1,0;1,125;1.5\n3;2,250;2.1\n2;3,375;2.1\n",
        'y,x\n1.0,"1,1250"\n3,"2,25"\n2,"3,375"\n',
        '"y", "x"\n"1", "1.125"\n"3", "2.25"\n"2", "3.375"\n',
    ],
)
def test_only_number_columns_tell_the_decimal_mark(tmp_path, text):
    close(bl.mle("y ~ x", saved(tmp_path, text)).coef[1], 0.5 / 1.125)


def test_a_column_outside_the_formula_settles_nothing(tmp_path):
    with refused("ambiguous"):
        bl.mle("y ~ x", saved(tmp_path, "y;x;version\n1;1,125;1.5\n3;2,250;2.1\n2;3,375;2.1\n"))


def test_two_digit_years(tmp_path):
    with warns("1950 to 2049"):
        fit = bl.mle("y ~ x", saved(tmp_path, "y,x\n1,15/03/55\n3,15/03/65\n3,15/03/75\n"))
    close(fit.coef[1], 1 / 3652.5, 1e-3)
    with refused("ambiguous"):
        bl.mle("y ~ x", saved(tmp_path, "y,x\n1,24-01-05\n3,24-02-06\n3,24-03-07\n"))


def test_a_workbook_keeps_text_cells_and_number_cells_apart(tmp_path):
    table = pd.DataFrame(
        {"y": [1, 3, 2, 5], "x": [1.125, 2.25, "3,5", 4], "v": ["1.1", "1.10"] * 2}
    )
    table.to_excel(path := tmp_path / "mixed.xlsx", index=False)
    expected = np.polyfit([1.125, 2.25, 3.5, 4], table["y"], 1)[::-1]
    close(bl.mle("y ~ x", path).coef, expected)
    close(bl.mle("y ~ x", bl.Files(path, decimal=",")).coef, expected)
    assert bl.mle("y ~ C(v)", path).names[1] == "C(v)[T.1.10]"


@pytest.mark.parametrize("notes", [('"big', '"small'), ('"', '"')])
def test_stray_quotes_do_not_swallow_rows(tmp_path, notes):
    text = "y,x,note\n1,1,ok\n2,2,{}\n3,3,ok\n4,5,{}\n6,6,ok\n".format(*notes)
    with refused("line 3: a quote"):
        bl.fit("y ~ x", saved(tmp_path, text))


@pytest.mark.parametrize(
    ("usual", "strays"), [(["0", "1"], ["#DIV/0!", "?", "-"]), (["yes", "No"], ["?"])]
)
def test_strays_among_few_distinct_values(tmp_path, usual, strays):
    text = "y,x\n" + "".join(f"{i % 7},{x}\n" for i, x in enumerate(usual * 200 + strays))
    with refused("line 402, column 'x'"):
        bl.fit("y ~ x", saved(tmp_path, text))
