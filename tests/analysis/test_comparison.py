"""compare, against the scores of each model alone."""

import numpy as np
import pytest
from scipy import special

import bayeslin as bl
from support import close, refused

FORMULAS = ["y ~ a", "y ~ a + b + g", "y ~ a + b + g + h"]


def test_the_table(frame):
    fits = {formula: bl.fit(formula, frame, prior=bl.Shrink()) for formula in FORMULAS}
    table = bl.compare(fits, frame).table()
    scores = [bl.loo(fits[name], frame) for name in table.index]
    gaps = np.array([score.logpdf - scores[0].logpdf for score in scores])
    assert table["elpd"].is_monotonic_decreasing
    close(table["elpd"], [score.elpd for score in scores])
    close(table["rmse"], [score.rmse for score in scores])
    close(table["elpd_diff"], gaps.sum(axis=1))
    close(table["se_diff"], gaps.std(axis=1, ddof=1) * np.sqrt(60))
    close(table["probability"], special.softmax([fits[name].log_evidence for name in table.index]))


@pytest.mark.parametrize(
    "other",
    [
        {},
        {"prior": bl.Shrink(), "noise": 1.0},
        {"prior": bl.Shrink(), "weights": "w"},
        {"prior": {"*": bl.Normal(0, 9), "Intercept": bl.Normal(0, 9)}},
    ],
    ids=str,
)
def test_evidence_needs_the_same_improper_priors_and_weights(frame, other):
    fits = {
        "one": bl.fit("y ~ a", frame, prior=bl.Shrink()),
        "other": bl.fit("y ~ a", frame, **other),
    }
    result = bl.compare(fits, frame)
    assert result.table()[["log_evidence", "probability"]].isna().all(axis=None)
    assert "Evidence is not compared" in str(result)


def test_a_row_of_leverage_one_leaves_every_model(frame):
    frame.loc[5, "g"] = "only"
    fits = {formula: bl.fit(formula, frame) for formula in FORMULAS[:2]}
    close(
        bl.compare(fits, frame).table().loc["y ~ a", "elpd"],
        np.delete(bl.loo(fits["y ~ a"], frame).logpdf, 5).sum(),
    )


def test_other_rows_and_other_scales_are_refused(frame):
    frame.loc[3, "b"] = np.nan
    with refused("different rows"):
        bl.compare({formula: bl.fit(formula, frame) for formula in FORMULAS}, frame)
    with refused("scale"):
        bl.compare({formula: bl.fit(formula, frame) for formula in ["w ~ a", "log(w) ~ a"]}, frame)


def test_array_models_with_their_own_columns(frame):
    Xs, y = {"one": frame[["a"]].to_numpy(), "two": frame[["a", "b"]].to_numpy()}, frame["y"]
    fits = {name: bl.fit(X, y) for name, X in Xs.items()}
    close(
        bl.compare(fits, Xs, y).table().loc["one", "elpd"], bl.loo(fits["one"], Xs["one"], y).elpd
    )
