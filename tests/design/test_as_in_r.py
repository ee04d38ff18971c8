"""Generated formulas, against R's `terms` and `model.matrix`. See recorded/generate.py."""

import json
from pathlib import Path

import pandas as pd
import pytest

import bayeslin as bl
from support import may_warn, refused

RECORDED = Path(__file__).parent / "recorded"
ROWS = pd.read_csv(RECORDED / "rows.csv")
ANSWERS = json.loads((RECORDED / "formulas.json").read_text())["answers"]


@may_warn  # of signs that may have been meant as arithmetic
def test_formulas_have_the_terms_and_the_span_that_r_gives_them():
    wrong = []
    for answer in ANSWERS:
        if not answer["terms"] and not answer["intercept"]:
            with refused("no terms and no intercept"):
                bl.mle(answer["formula"], ROWS)
            continue
        fit = bl.mle(answer["formula"], ROWS)
        terms = {frozenset(term.split(":")) for term in fit._stats._design.terms}
        squares = ((ROWS.y - fit.predict(ROWS)) ** 2).sum()
        rank, expected_squares = answer["every_level"]
        if not (
            terms == {frozenset(term.split(":")) for term in answer["terms"]}
            and ("Intercept" in fit.names) == answer["intercept"]
            and len(fit.names) == rank  # so no column is redundant
            and squares == pytest.approx(expected_squares, rel=1e-8)
        ):
            wrong.append(answer["formula"])
    assert wrong == []


def test_rs_own_matrix_has_that_span_unless_it_lacks_columns():
    lacking = [answer for answer in ANSWERS if answer["matrix"][0] < answer["every_level"][0]]
    assert len(lacking) < len(ANSWERS) / 20
    for answer in ANSWERS:
        assert answer in lacking or answer["matrix"] == pytest.approx(answer["every_level"])
