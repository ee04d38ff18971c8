"""Absorbed levels, against their dummy columns."""

import numpy as np
import pytest

import bayeslin as bl
from support import close, figures, grouped, omits_slopes, warns


@pytest.mark.parametrize("options", [{}, {"weights": "w", "counts": "c"}])
@pytest.mark.parametrize(
    ("absorbed", "dummies"),
    [
        ("g", "C(g)"),
        ("g + h", "C(g) + C(h)"),
        ("g + top", "C(g)"),
        ("h^top + g", "C(g) + C(h):C(top)"),
    ],
)
@pytest.mark.filterwarnings("ignore:No estimate")
def test_absorbed_levels_are_dummies(absorbed, dummies, options):
    data = grouped(300)
    for verb in bl.mle, bl.fit:
        fit = verb(f"y ~ x + kind + z | {absorbed}", data, **options)
        dense = verb(f"y ~ x + kind + z + {dummies}", data, **options)
        close(fit.table(), dense.table().loc[fit.names], 1e-9)
        close(fit.noise_sd, dense.noise_sd)
        close(fit.predict(data), dense.predict(data))
    close(fit.predictive(data).interval(), dense.predictive(data).interval())
    close(bl.loo(fit, data).logpdf, bl.loo(dense, data).logpdf, 1e-8)


def test_absorbed_levels_give_their_intercepts_and_their_average():
    data = grouped()
    fit, dense = bl.fit("y ~ x | g", data), bl.fit("y ~ 0 + C(g) + x", data)
    close(fit.group_effects()[["mean", "sd", "lower", "upper"]], dense.table().iloc[:-1, :4])
    shares = data.g.value_counts(normalize=True)
    average = dense.contrast(" + ".join(f"{s!r}*C(g)[{g}]" for g, s in shares.items()) + " + 2*x")
    close(fit.predictive({"x": 2}, False, groups="none").interval(), average.interval())


@pytest.mark.parametrize("pooled", ["(1 + x | h)", "(0 + x | g)", "(1 | g:kind)"])
@omits_slopes
def test_absorbed_and_pooled_levels_together_are_dummies(pooled):
    data = grouped(300)
    absorbed, dense = f"y ~ x + z + {pooled} | g", f"y ~ x + z + C(g) + {pooled}"
    for reml in False, True:
        fit, expected = (bl.mle(formula, data, reml=reml) for formula in (absorbed, dense))
        close(fit.table(), expected.table().loc[fit.names], 1e-5)
        close(fit.group_table(), expected.group_table(), 1e-4)
    fit, expected = bl.fit(absorbed, data), bl.fit(dense, data)
    # The two have different nodes, each set good to under 1% of an sd.
    scales = fit.group_table()[["mean", "sd"]]
    assert (
        (scales - expected.group_table()[["mean", "sd"]]).T.abs() / scales["sd"]
    ).max().max() < 0.01
    for ask in lambda f: f.contrast("x"), lambda f: f.predictive(data[:5], False):
        assert np.abs((figures(ask(fit)) - figures(ask(expected))).T / ask(fit).sd).max() < 0.005


def test_what_absorbed_levels_explain_is_nan_and_named():
    data = grouped().assign(size=lambda d: 1e6 + np.sin(d.g), both=lambda d: d.g**2 - np.sqrt(d.h))
    with warns("'size', 'both'.*absorbed levels of 'g', 'h'"):
        fit = bl.fit("y ~ size + x + both | g + h", data)
    without = bl.fit("y ~ x | g + h", data)
    close(fit.coef, [np.nan, *without.coef, np.nan])
    close(fit.predictive(data).sd, without.predictive(data).sd)
    with warns("far outside"), warns("do not determine"):
        assert np.isnan(fit.predict(data[:3].assign(size=5.0))).all()


def test_levels_that_share_no_row_are_not_compared():
    data = grouped(400).assign(h=lambda d: d.h + 10 * (d.g >= 6))  # two connected sets
    fit = bl.mle("y ~ x | g + h", data)
    with warns("No estimate"):
        close(fit.stderr, bl.mle("y ~ x + C(g) + C(h)", data).stderr[1:2])
    with warns("do not determine"):
        found = fit.predict({"x": 0.0, "g": [0, 0], "h": [1, 11]})
    assert np.isnan(found).tolist() == [False, True]
