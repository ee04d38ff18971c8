"""The drawn curves, bands and dots are the model's, at the values that the figure states."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.dates import date2num

import bayeslin as bl
from support import close, problem, refused


def band(ax, what, index=0):
    """(m, 2): the lower and upper edge at each x."""
    shape = [c for c in ax.collections if c.get_gid() == what][index]
    x, y = np.concatenate([path.vertices for path in shape.get_paths()]).T
    return np.array([[y[x == v].min(), y[x == v].max()] for v in np.unique(x)])


def dots(ax):
    return np.asarray(ax.collections[-1].get_offsets())


def test_bands_are_the_classical_intervals_at_the_held_values(ax, frame):
    formula, frame = "y ~ a + np.log(b) + g", frame[:-1]
    fit = bl.fit(formula, frame)
    assert bl.plot.curve(fit, frame, along="a", at={"g": "green"}, level=0.8, ax=ax) is ax
    x, mean = ax.lines[0].get_data()
    close(x[[0, -1]], [frame.a.min(), frame.a.max()])
    ols, held = smf.ols(formula, frame).fit(), {"b": frame.b.median(), "g": "green"}
    expected = ols.get_prediction(pd.DataFrame({"a": x, **held}))
    close(mean, expected.predicted_mean)
    close(band(ax, "the average"), expected.conf_int(alpha=0.2))
    close(band(ax, "new rows"), expected.conf_int(obs=True, alpha=0.2))
    close(dots(ax), np.c_[frame.a, ols.predict(frame.assign(**held)) + ols.resid])
    assert "g = green" in ax.get_title("right")


def test_each_group_gets_a_curve_over_its_own_complete_rows(ax, frame):
    frame.loc[0, "y"] = np.nan
    bl.plot.curve(bl.fit("y ~ a * g", frame), frame, by="g", ax=ax)
    assert [line.get_label() for line in ax.lines] == ["blue", "green", "red"]
    for line in ax.lines:
        rows = frame[frame.g == line.get_label()].dropna()
        x, mean = line.get_data()
        close(x[[0, -1]], [rows.a.min(), rows.a.max()])
        close(mean, np.polyval(np.polyfit(rows.a, rows.y, 1), x))
    close(dots(ax), rows[["a", "y"]])


def test_along_a_category(ax, frame):
    bl.plot.curve(bl.fit("y ~ g", frame), frame, ax=ax)
    means = frame.groupby("g").y.mean()
    assert [label.get_text() for label in ax.get_xticklabels()] == list(means.index)
    close(ax.lines[0].get_ydata()[::3], means)


def test_dates_flags_and_numbers_used_as_categories(ax, frame):
    frame = frame.assign(
        day=pd.date_range("2024-01-01", periods=60), on=frame.a > 3, k=np.resize([1, 2], 60)
    )
    fit = bl.fit("y ~ day + on + C(k)", frame)
    bl.plot.curve(fit, frame, at={"on": True, "k": 2}, ax=ax)
    ends = frame.iloc[[0, -1]].assign(on=True, k=2)
    close(ax.lines[0].get_xydata()[[0, -1]], np.c_[date2num(ends.day), fit.predict(ends)])
    ax.clear()
    bl.plot.curve(fit, frame, along="on", at={"day": "2024-01-01", "k": 2}, ax=ax)
    close(ax.lines[0].get_ydata()[3], fit.predict(ends)[0])


def test_the_band_for_new_rows_is_at_the_median_weight(ax, frame):
    frame["w"] *= 100
    fit = bl.fit("y ~ a", frame, weights="w")
    bl.plot.curve(fit, frame, grid=[0, 1], weights="w", ax=ax)
    close(band(ax, "new rows"), fit.predictive({"a": [0, 1]}, weights=frame.w.median()).interval())


def test_a_basis_and_an_estimate(ax, frame):
    def basis(x):
        return np.c_[x, x**2]

    x, y = frame.a.to_numpy(), frame.y.to_numpy()
    bl.plot.curve(bl.mle(basis(x), y), x, y, basis=basis, ax=ax)
    grid, mean = ax.lines[0].get_data()
    close(mean, np.polyval(np.polyfit(x, y, 2), grid))
    close(dots(ax), np.c_[x, y])
    assert len(ax.collections) == 1


def test_many_rows_are_sampled_evenly_across_files(ax, tmp_path):
    x = np.arange(30_000.0)
    for i, part in enumerate(np.split(x, [1000, 25_000])):
        pd.DataFrame({"x": part, "y": np.sin(part)}).to_parquet(tmp_path / f"{i}.parquet")
    files = str(tmp_path / "*.parquet")
    bl.plot.curve(bl.fit("y ~ x", files), files, ax=ax)
    x, y = dots(ax).T
    close(y, np.sin(x))
    assert len(set(x)) == 2000
    assert np.abs(np.histogram(x, 10, (0, 30_000))[0] - 200).max() < 60
    assert ax.get_title("right") == "2,000 of 30,000 rows"


def test_draws_are_lines_with_the_posterior_spread(ax):
    X, y = problem(d=2)
    fit = bl.fit(X, y, noise=1.0)
    assert bl.plot.curve_draws(fit, at={"x0": 2}, grid=[0, 1, 2], size=4000, ax=ax) is ax
    heights = np.array(ax.collections[0].get_segments())[:, :, 1]
    close(heights[:, 1], (heights[:, 0] + heights[:, 2]) / 2)
    expected = fit.predictive([[2, 0], [2, 1], [2, 2]], include_noise=False)
    close((heights.mean(axis=0) - expected.mean) / expected.sd + 1, np.ones(3), 0.06)
    close(heights.std(axis=0) / expected.sd, np.ones(3), 0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "along= one of 'a', 'b'"),
        ({"along": "A"}, "Did you mean 'a'"),
        ({"along": "a", "at": {"a": 1}}, "only one of"),
        ({"along": "a", "at": {"b": [1, 2]}}, "one value"),
        ({"along": "a", "at": {"b": "high"}}, "numbers"),
        ({"along": "a", "by": "b"}, "60 values"),
        ({"along": "a", "grid": []}, "at least one"),
        ({"along": "a", "level": 95}, "between 0 and 1"),
        ({"along": "a", "ax": "left"}, "Axes"),
        ({"basis": np.sin}, "fitted to arrays"),
        ({"along": "a", "data": None}, "where to hold 'b'"),
        ({"at": {"b": 1}, "data": None}, "grid="),
    ],
)
def test_bad_arguments(ax, frame, options, message):
    with refused(message):
        bl.plot.curve(bl.fit("y ~ a + b", frame), **{"data": frame, "ax": ax} | options)
