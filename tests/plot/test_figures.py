"""What is drawn equals what the results hold."""

import io

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import stats

import bayeslin as bl
from support import close, may_warn, problem, refused


def drawn(ax, label):
    return next(a for a in ax.get_children() if str(a.get_label()).startswith(label))


def tick_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_coefficients_and_their_intervals(ax, frame):
    fit = bl.fit("y ~ a + b + h", frame)
    assert bl.plot.coefficients(fit, level=0.9, ax=ax) is ax
    assert tick_names(ax) == ["a", "b", "h = lo"]
    close(drawn(ax, "estimate").get_xdata(), fit.coef[1:])
    for label, level in ("90%", 0.9), ("50%", 0.5):
        close(np.array(drawn(ax, label).get_segments())[:, :, 0], fit.interval(level)[1:])


def test_scaling_leaves_indicators_alone(ax, frame):
    fit = bl.ridge("y ~ a + h", frame, penalty=1.0)
    bl.plot.coefficients(fit, scaled=True, ax=ax)
    close(drawn(ax, "estimate").get_xdata(), fit.coef[1:] * [frame.a.std(ddof=0), 1])
    assert not ax.collections


def test_of_many_slopes_the_strongest_are_shown_whatever_their_units(ax):
    X = np.random.default_rng(0).normal(size=(300, 100))
    y = X[:, 7] - X[:, 70] + 0.1 * np.sin(np.arange(300))
    X[:, 70] *= 1e6
    bl.plot.coefficients(bl.fit(X, y), most=2, ax=ax)
    assert tick_names(ax) == ["x7", "x70"]
    assert "2 strongest of 100" in ax.get_title("right")


@pytest.mark.parametrize(("n", "noise"), [(30, 1.0), (30, None), (5, None)])
def test_an_ellipse_is_the_exact_region(ax, n, noise):
    """With 5 rows the posterior is a t law with 2 degrees of freedom, and has no covariance."""
    X, y = problem(n, 2)
    fit, centred = bl.fit(X, y, noise=noise), X - X.mean(axis=0)
    assert bl.plot.contours(fit, ["x0", "x1"], level=0.8, ax=ax) is ax
    gaps = drawn(ax, f"{n} rows").get_xydata() - fit.coef[1:]
    radius = np.linalg.norm(gaps @ centred.T, axis=1) / (noise or bl.mle(X, y).noise_sd)
    squared = stats.chi2.ppf(0.8, 2) if noise else 2 * stats.f.ppf(0.8, 2, n - 3)
    close(radius, np.full(len(gaps), np.sqrt(squared)), 0.04)


def test_contours_narrow_from_the_prior(ax):
    X, y = problem(20, 2)
    prior = bl.fit(X[:0], y[:0], prior=bl.Normal(sd=2), noise=1.0, intercept=False)
    bl.plot.contours([prior, prior.update(X[:1], y[:1]), prior.update(X, y)], ax=ax)
    assert [line.get_label() for line in ax.lines] == ["prior", "1 row", "20 rows"]
    areas = [np.linalg.det(np.cov(line.get_data())) for line in ax.lines]
    assert areas == sorted(areas, reverse=True)


def test_path_shows_every_slope_and_a_penalty_of_zero(ax):
    path = bl.ridge_path(*problem(d=10), penalties=[10, 0, 1])
    assert bl.plot.path(path, ax=ax) is ax
    lines = ax.lines[1:]
    close(np.sort([line.get_ydata() for line in lines], 0), np.sort(path.coefs[[1, 2, 0], 1:].T, 0))
    close(lines[0].get_ydata(), path.coefs[[1, 2, 0], path.names.index(lines[0].get_label())])
    assert ax.get_xscale() == "symlog"
    assert -1 < ax.get_xlim()[0] <= 0


def test_cross_validation(ax):
    fit = bl.ridge(*problem())
    assert bl.plot.cross_validation(fit, ax=ax) is ax
    close(drawn(ax, "error").get_data(), [fit.cv.penalties, fit.cv.error])
    assert drawn(ax, "least").get_xdata()[0] == fit.penalty
    assert drawn(ax, "within").get_xdata()[0] == fit.cv.one_se


def test_bias_variance_curves(ax):
    result = bl.bias_variance(*problem(), penalties=[0.1, 1, 10, 100])
    assert bl.plot.bias_variance(result, ax=ax) is ax
    for term, label in result.labels.items():
        close(drawn(ax, label).get_data(), [result.penalties, getattr(result, term)])


def test_bias_variance_bars_say_when_noise_is_included(ax):
    X, y = problem(60)
    result = bl.bootstrap_bias_variance(bl.mle, X[:30], y[:30], X[30:], y[30:], repeats=10)
    bl.plot.bias_variance(result, ax=ax)
    assert tick_names(ax) == ["bias² + noise", "variance", "total"]
    close([bar.get_width() for bar in ax.patches], [result.bias2, result.variance, result.total])


def test_calibration_and_residuals_match_refits(ax):
    X, y = problem(40)
    refits = [bl.fit(np.delete(X, i, 0), np.delete(y, i)).predictive(X[[i]]) for i in range(40)]
    lower, upper = np.array([refit.interval(0.7)[0] for refit in refits]).T
    mean, inside = np.array([refit.mean[0] for refit in refits]), (lower < y) & (y < upper)
    loo = bl.loo(bl.fit(X, y), X, y)
    assert bl.plot.calibration(loo, ax=ax) is ax
    close(drawn(ax, "this model").get_xydata()[70], [0.7, inside.mean()])
    ax.clear()
    assert bl.plot.residuals(loo, level=0.7, ax=ax) is ax
    for dots, rows in zip(ax.collections, [inside, ~inside], strict=True):
        close(np.asarray(dots.get_offsets()), np.c_[mean, y - mean][rows])


@pytest.mark.parametrize("name", [r"$\oops$", "_from $5 to $9"])
def test_names_are_drawn_as_typed(frame, name):
    data = {name: frame.a, "y": frame.y, "g": np.resize([name, "plain"], 60)}
    X = frame[["a", "b"]].rename(columns={"a": name})
    fit = bl.fit(X, frame.y, intercept=False)
    for draw in (
        lambda: bl.plot.coefficients(fit),
        lambda: bl.plot.curve(fit, X, frame.y, along=name),
        lambda: bl.plot.curve(bl.fit("y ~ g", data), data),
        lambda: bl.plot.contours(fit),
        lambda: bl.plot.path(bl.ridge_path(X, frame.y)),
    ):
        with mpl.rc_context({"svg.fonttype": "none", "backend": "agg"}):
            figure = draw().figure
            figure.savefig(svg := io.StringIO(), format="svg")
        plt.close(figure)
        assert f">{name}<" in svg.getvalue().replace("\u200b", "")


@may_warn
def test_bad_arguments(ax):
    X, y = problem()
    fit = bl.fit(X, y)
    for name in bl.plot.__all__:
        with refused("This plot needs"):
            getattr(bl.plot, name)(3, *["x0"] * (name == "prior_posterior"), ax=ax)
    with refused("Did you mean 'x1'"):
        bl.plot.coefficients(fit, "X1", ax=ax)
    with refused("two of the coefficients"):
        bl.plot.contours(fit, ax=ax)
    with refused("no estimate"):
        bl.plot.contours(bl.fit(X[:, [0, 0]], y), ["x0", "x1"], ax=ax)
    with refused("not cross-validated"):
        bl.plot.cross_validation(bl.mle(X, y), ax=ax)
