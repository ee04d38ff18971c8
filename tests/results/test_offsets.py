"""An offset comes back in every answer about rows."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayeslin as bl
from bayeslin._cli import main
from bayeslin._results import distribution


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    x, z, e = rng.normal(size=(3, 40))
    y = x + e + 9 * z
    return pd.DataFrame({"x": x, "z": 9 * z, "rest": y - 9 * z, "y": y})


@pytest.fixture(scope="module")
def fits(rows):
    return bl.fit("y ~ x + offset(z)", rows), bl.fit("rest ~ x", rows)


def test_predictive(rows, fits, monkeypatch):
    monkeypatch.setattr(distribution, "_PIECE_VALUES", 7)
    (own, plain), z = (fit.predictive(rows) for fit in fits), rows.z.to_numpy()
    assert_allclose(own.interval(), plain.interval() + z[:, None])
    assert_allclose(own.logpdf(rows.y), plain.logpdf(rows.rest))
    assert_allclose(own.sample(40, seed=1), plain.sample(40, seed=1) + z)
    one, values = [fit.predictive(rows[:1]) for fit in fits], np.linspace(-2, 2, 20)
    assert_allclose(one[0].cdf(values + z[0]), one[1].cdf(values))
    lazy = fits[0].predictive(dd.from_pandas(rows, npartitions=2))
    assert_allclose(lazy.interval().compute(), own.interval())


def test_loo(rows, fits):
    own, plain = (bl.loo(fit, rows) for fit in fits)
    assert_allclose(own.mean, plain.mean + rows.z)
    assert_allclose(own.residual, plain.residual)


def test_leaving_groups_out(rows):
    rows = rows.assign(g=np.arange(len(rows)) % 4)
    own, plain = (bl.fit(f"{left} + (1 | g)", rows) for left in ("y ~ offset(z)", "rest ~ 1"))
    assert_allclose(bl.loo(own, rows, by="g").logpdf, bl.loo(plain, rows, by="g").logpdf)


def test_command_line(rows, fits, tmp_path):
    model, data, out = (str(tmp_path / name) for name in ("model.npz", "rows.csv", "out.csv"))
    fits[0].save(model)
    rows.to_csv(data, index=False)
    main(["predict", model, data, "-o", out])
    assert_allclose(pd.read_csv(out).upper, fits[1].predictive(rows).interval()[:, 1] + rows.z)


def test_plot(rows, fits):
    axes = bl.plot.curve(fits[0], rows, along="x", at={"z": 100})
    (dots,) = (own for own in axes.collections if len(own.get_offsets()) == len(rows))
    assert_allclose(dots.get_offsets()[:, 1], rows.rest + 100)


def test_a_plot_keeps_the_hours_of_a_zone(rows):
    t = pd.date_range("2024-01-01", periods=len(rows), freq="h", tz="Asia/Tokyo")
    data = rows.assign(t=t, y=t.hour + rows.rest)
    fit = bl.fit("y ~ hour(t) + x", data)
    axes = bl.plot.curve(fit, data, along="x", at={"t": "2024-01-01 00:00"})
    (dots,) = (own for own in axes.collections if len(own.get_offsets()) == len(rows))
    assert_allclose(dots.get_offsets()[:, 1], data.y - fit.coef[1] * t.hour)


def test_a_table_for_a_paper_names_the_offset(fits):
    table = bl.side_by_side(dict(zip("ab", fits, strict=True)))
    assert list(table.loc["Offset"]) == ["offset(z)", ""]
