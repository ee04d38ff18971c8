"""The warning about rows far outside the fitted ones. Any other warning is an error."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin.sklearn import BayesianRegressor


def draw(n, seed):
    rng = np.random.default_rng(seed)
    columns = {"y": rng.normal(size=n), "kg": rng.normal(4, 0.8, n)}
    columns |= {"year": rng.integers(1990, 2025, n), "income": rng.lognormal(10, 2, n)}
    columns["t"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n) % 300, "D")
    return pd.DataFrame(columns).assign(g=np.where(np.arange(n) < 3, "rare", "usual"))


ROWS = draw(4000, 0)


def far(predict, new):
    with pytest.warns(bl.BayeslinWarning, match="far outside") as caught:
        predict(new)
    (warning,) = caught
    return str(warning.message)


@pytest.mark.parametrize(
    "term",
    [
        "#",
        "log(#)",
        "scale(#)",
        "poly(#, 3)",
        "bs(#, df=5)",
        "ns(#, 3)",
        "rbf(#, 4)",
        "s(#)",
        "g * #",
    ],
)
@pytest.mark.parametrize(("column", "value"), [("kg", 4200), ("kg", 0.0042), ("year", 24)])
def test_a_wrong_unit_is_named(term, column, value):
    fit = bl.fit(f"y ~ income + {term.replace('#', column)}", ROWS)
    if (term, value) != ("scale(#)", 0.0042):  # whose zero is no longer known
        message = far(fit.predict, ROWS[3:5].assign(**{column: value}))
        assert f": '{column}' is {value}. Check" in message


def test_every_way_to_predict_warns_once(tmp_path):
    first = bl.sufficient_stats("y ~ kg + year", ROWS[:2000])
    bl.fit(first + bl.sufficient_stats("y ~ kg + year", ROWS[2000:-1], like=first)).save(
        tmp_path / "model"
    )
    fit, new = bl.load(tmp_path / "model").update(ROWS[-1:]), ROWS.assign(kg=1000 * ROWS.kg)
    for name in "ab":
        new.to_csv(tmp_path / f"{name}.csv", index=False)
    assert "'kg'" in far(fit.predict, str(tmp_path / "*.csv"))
    assert "'kg'" in far(lambda rows: fit.predictive(rows).interval(), new)
    assert "'kg'" in far(lambda rows: fit.predict(rows).compute(), dd.from_pandas(new, 1))
    X, Z = (rows[["year", "kg"]].to_numpy() for rows in (ROWS, new))
    for model in bl.mle(X, ROWS.y), BayesianRegressor().fit(X, ROWS.y):
        assert "'x1'" in far(model.predict, Z)
    assert "'t' is 2124-01-01" in far(bl.fit("y ~ t", ROWS).predict, {"t": ["2124-01-01"]})


def test_one_wrong_row_among_many():
    new = ROWS.assign(kg=ROWS.kg.where(ROWS.index != 7, 4200))
    assert "'kg' is 4200" in far(bl.fit("y ~ kg", ROWS).predict, new)


def test_ordinary_rows_pass():
    new = draw(50_000, 1)
    assert new.income.max() > ROWS.income.mean() + 20 * ROWS.income.std()
    bl.fit("y ~ income + kg", ROWS).predict(new)
    for right in "g", "g * kg", "g / kg", "I(g == 'rare')":
        bl.fit(f"y ~ {right}", ROWS).predict(ROWS[:1])
    X = np.column_stack([ROWS.g == "rare", ROWS.kg])
    bl.fit(X, ROWS.y).predict(X[:1])
    bl.fit(np.column_stack([ROWS.g != "rare", ROWS.kg]), ROWS.y).predict([[0, 4]])
    x = np.arange(1.0, 5000)[:, None]
    bl.fit(x, np.sin(x[:, 0]), weights=x[:, 0] ** -2).predict(x[-1:])


@pytest.mark.parametrize(
    "right", ["t", "poly(t, 3)", "bs(t, df=6)", "s(t)", "t + maximum(t - '2024-10-20', 0)"]
)
def test_a_forecast_passes(right):
    bl.fit(f"y ~ {right}", ROWS).predict({"t": pd.date_range("2024-11-01", periods=300)})
