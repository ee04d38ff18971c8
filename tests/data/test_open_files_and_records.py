"""An open binary file, and a list of dicts, give the fit of the same table."""

import gc
import gzip
import io
import tempfile

import pandas as pd
import pytest

import bayeslin as bl
from support import PENGUINS, close, refused, same_posterior, saved_as

FORMULA = "body_mass_g ~ scale(flipper_length_mm) + sex"
TABLE = pd.read_csv(PENGUINS)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_an_open_file_can_be_used_again(suffix, tmp_path):
    path, expected = saved_as(tmp_path / f"t{suffix}", TABLE), bl.fit(FORMULA, TABLE)
    with path.open("rb") as file:
        for data in file, file, io.BytesIO(path.read_bytes()):
            same_posterior(bl.fit(FORMULA, data), expected)
        assert expected.update([file, path]).n == 3 * expected.n


def test_compressed_files_and_options(tmp_path):
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(PENGUINS.read_bytes()))
    for opened in open, gzip.open:
        with opened(path, "rb") as file:
            same_posterior(bl.fit(FORMULA, file), bl.fit(FORMULA, TABLE))
    file = io.BytesIO("é;y\n1;1,5\n2;2,5\n4;?\n3;4".encode("cp1252"))
    close(bl.mle("y ~ é", bl.Files(file, encoding="cp1252", missing="?")).coef, [1 / 6, 1.25])


def test_the_copy_lasts_as_long_as_it_is_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    rows = TABLE.dropna()
    fit = bl.fit(FORMULA, rows)
    law = fit.predictive(io.BytesIO(rows.to_csv().encode()))
    gc.collect()
    close(law.interval(), fit.predictive(rows).interval())
    del law
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_list_of_dicts():
    rows = [{k: v for k, v in row.items() if pd.notna(v)} for row in TABLE.to_dict("records")]
    fit = bl.fit(FORMULA, rows[3:] + rows[:3])  # the first lacks both numbers
    same_posterior(fit, bl.fit(FORMULA, TABLE))
    close(fit.predict(rows[:2]), fit.predict(TABLE[:2]))
    arrays = bl.mle([{"a": 1}, {"a": 2}, {"a": 4}], [3, 5, 10])
    close(arrays.predict([{"b": 0, "a": 0}]), [0.5])


def test_refusals():
    (closed := io.BytesIO()).close()
    for data, reason in [
        (io.StringIO("y,x\n1,2"), "open as text"),
        (closed, "open for reading"),
        (io.BytesIO(), "the open file"),
        (io.BytesIO(b"y,x\n1,2\n2,3\nthree,4"), "the open file, line 4"),
        (bl.Files(io.BytesIO(), scheduler="unused"), "cluster's reach"),
        ([{"y": 1, "x": 2}, [1, 2]], "Row 2 .* not a dict"),
    ]:
        with refused(reason):
            bl.fit("y ~ x", data)
