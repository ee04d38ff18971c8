"""Groups whose sds have two peaks."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import bayeslin as bl
from bayeslin._engines.integrated import search
from support import close, grouped, warns


def contested(size, rows, spread, between):
    """x varies mostly between the groups, and has no effect within them."""
    rng, g = np.random.default_rng(0), np.repeat(np.arange(size), rows)
    level = rng.normal(size=size)[g]
    return {
        "g": g,
        "x": level + spread * rng.normal(size=len(g)),
        "y": between * level + rng.normal(size=len(g)),
    }


@pytest.mark.parametrize("cheap", [0, np.inf])
def test_the_higher_of_two_peaks_is_found(cheap, monkeypatch):
    monkeypatch.setattr(search, "_CHEAP", cheap)
    data = contested(500, 10, 0.2, 5)
    # The other peak is at 4.76. lme4 gives 0.757, and brute force 0.760 with sd 0.084.
    assert bl.mle("y ~ x + (1 | g)", data, reml=True).coef[1] == pytest.approx(0.757, abs=1e-3)
    fit = bl.fit("y ~ x + (1 | g)", data)
    assert [fit.coef[1], fit.sd[1]] == pytest.approx([0.760, 0.084], abs=1e-3)


def test_a_prior_far_from_the_groups_is_met_by_a_large_sd():
    data = grouped(480).assign(g=np.arange(480) // 8, y=lambda rows: 150 + np.sin(rows.g) + rows.z)
    fit = bl.fit("y ~ 1 + (1 | g)", data, prior={"Intercept": bl.Normal(0, 5)})
    assert abs(fit.coef[0]) < 15
    assert fit.group_table()["mean"].item() > 100


def test_two_peaks_of_like_height_are_both_integrated():
    def exact(rows):
        """The slope's mean and sd, and the groups' mean sd, on a fine grid of its ratio to σ."""
        rows = pd.DataFrame(rows)
        columns = np.column_stack([np.ones(len(rows)), rows.x, rows.y])
        means = pd.DataFrame(columns).groupby(rows.g.to_numpy()).transform("mean").to_numpy()
        ratios, df = np.exp(np.linspace(-12, 9, 4001)), len(rows) - 2
        variances = (1 + 3 * ratios**2)[:, None, None]
        grams = (columns - means).T @ (columns - means) + means.T @ means / variances
        inverses = np.linalg.inv(grams[:, :2, :2])
        w = np.einsum("jab,jb->ja", inverses, grams[:, :2, 2])
        squares = grams[:, 2, 2] - np.einsum("ja,ja->j", w, grams[:, :2, 2])
        logs = (
            np.linalg.slogdet(inverses)[1] - 100 * np.log(variances.ravel()) - df * np.log(squares)
        )
        mass = special.softmax(logs / 2 + np.log(ratios / (1 + ratios**2)))
        mean = mass @ w[:, 1]
        variance = mass @ (squares / (df - 2) * inverses[:, 1, 1] + (w[:, 1] - mean) ** 2)
        return mean, np.sqrt(variance), mass @ (ratios * np.sqrt(squares / df))

    def slope(between):
        return exact(contested(100, 3, 0.2, between))[0] / between - 0.5

    rows = contested(100, 3, 0.2, optimize.brentq(slope, 3, 40, xtol=0.01))
    fit, (mean, sd, group_sd) = bl.fit("y ~ x + (1 | g)", rows), exact(rows)
    close([fit.coef[1], fit.sd[1]], [mean, sd], 0.01, scale=sd)
    close(fit.group_table()["mean"], [group_sd], 0.02)
    with warns("Two different sizes"):
        bl.mle("y ~ x + (1 | g)", rows, reml=True)
