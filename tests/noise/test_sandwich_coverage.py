"""Each coefficient has the degrees of freedom that it really has, at any size, or is NaN."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayeslin as bl
from bayeslin._data.readers import frames
from bayeslin._engines.sandwich import hotelling, satterthwaite
from bayeslin._engines.sandwich.ratio import RatioTails
from bayeslin._fit.clusters import adjusted, passes
from benchmarks.quality import designs
from support import close, grouped, may_warn, warns

BY_G, TWO_WAY = bl.Sandwich("g"), bl.Sandwich(["g", "t"])


def drawn(design, *arguments):
    return pd.DataFrame(design(np.random.default_rng(0), *arguments))


@may_warn
@pytest.mark.parametrize(
    "case",
    [
        "One cluster of 1,000 rows and 15 of 5",
        "Year dummies, by firm and year",
        "5 clusters and 100 singletons, HC1",
    ],
)
def test_it_covers(case):
    assert 0.90 <= designs.coverage(case, repeats=120) <= 0.98


@may_warn
def test_it_covers_where_only_single_rows_stand_beside_a_huge_cluster():
    """Those cannot show how much noise a cluster shares. Here half is, and HC2 covers under 80%."""
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(41), [300] + [1] * 40)
    is_covered = []
    for _ in range(120):
        x, shared = rng.normal(size=(2, 41))[:, g]
        rows = {"y": shared + rng.normal(size=len(g)), "x": x, "g": g}
        slope = bl.mle("y ~ x", rows, noise=BY_G).table().loc["x"]
        is_covered.append(slope.lower < 0 < slope.upper)
    assert 0.90 <= np.mean(is_covered) <= 0.98


@may_warn
def test_two_treated_of_thirty_over_250_periods_equal_clubsandwich():
    """clubSandwich 0.5.8: coef_test(lm(y ~ law + factor(g) + factor(t)), "CR2", cluster = g)"""
    row = bl.mle("y ~ law | g + t", drawn(designs.panel, 30, 250, 2), noise=BY_G).table().iloc[0]
    close([row.stderr, row.df], [0.1262995782, 1.147742301], 1e-6)


def absorb_all_levels(monkeypatch):
    for limit in "_FEW_COLUMNS", "MANY_COLUMNS", "KEPT_VALUES":
        monkeypatch.setattr(passes, limit, 0)


@may_warn
@pytest.mark.parametrize("treated", [1, 2, 10])
@pytest.mark.parametrize(("share", "tolerance"), [(1, 1e-9), (0.7, 0.03)])
def test_levels_too_many_to_be_columns_change_little(treated, share, tolerance, monkeypatch):
    data = drawn(designs.panel, 20, 30, treated).sample(frac=share, random_state=0)
    exact = bl.mle("y ~ law + x | g + t", data, noise=BY_G).table()
    absorb_all_levels(monkeypatch)
    found = bl.mle("y ~ law + x | g + t", data, noise=BY_G).table()
    close(found.stderr, exact.stderr, tolerance)
    close(found.df, exact.df, 0.12)


@may_warn
@pytest.mark.parametrize("cluster", [None, "g"])
def test_many_columns_give_what_few_would(cluster, monkeypatch, tmp_path):
    """Short clusters keep their rows, tall ones their sums, and each batch takes its own pass."""
    data = grouped(400).assign(g=np.minimum(np.arange(400) // 2, 150 + np.arange(400) % 3))
    data["many"] = np.arange(400) % 13

    def answers(source):
        fit = bl.mle("y ~ x + C(many)", source, noise=bl.Sandwich(cluster), weights="w")
        fit.save(tmp_path / "fit.npz")
        return bl.load(tmp_path / "fit.npz").table(), bl.anova(fit)

    table, tests = answers(data)
    for module, name, value in [
        (passes, "_FEW_COLUMNS", 0),
        (adjusted, "_BATCH_VALUES", 2500),
        (frames, "_CHUNK_ROWS", 150),
        (satterthwaite, "_FEW_COLUMNS", 0),
        (satterthwaite, "MANY_COLUMNS", 0),
        (hotelling, "MANY_COLUMNS", 0),
        (hotelling, "_MOST_WORK", 0),
    ]:
        monkeypatch.setattr(module, name, value)
    for source in data, dd.from_pandas(data, npartitions=2):
        found, found_tests = answers(source)
        close(found.stderr, table.stderr, 0.01)
        close(found.df, table.df, 0.15)
        close(found_tests["F"], tests["F"], 0.1)
        close(found_tests["p"].iloc[0], found.p["x"], 1e-6)


def test_a_slope_beside_many_dummies_keeps_its_df_when_no_row_is_kept(monkeypatch):
    data = drawn(designs.panel, 210, 3, 0)
    exact = bl.mle("y ~ x | g", data, noise=bl.Sandwich()).table().loc["x"]
    monkeypatch.setattr(satterthwaite, "KEPT_VALUES", 0)
    with warns("under 4 degrees of freedom for 'Intercept'"):
        found = bl.mle("y ~ x + C(g)", data, noise=bl.Sandwich()).table().loc["x"]
    close(found.stderr, exact.stderr)
    assert exact.df / 4 < found.df < exact.df


@pytest.mark.parametrize("kind", [None, "HC1"])
@pytest.mark.parametrize(
    ("formula", "cluster", "name"),
    [
        ("y ~ x + law | g + t", "g", "law"),
        ("y ~ x + I(g == 0)", "g", "I(g == 0)"),
        ("y ~ x + C(g)", "g", "C(g)[T.3]"),
        ("y ~ x + I(g + t == 0)", None, "I(g + t == 0)"),
        ("y ~ x + C(t)", ["g", "t"], "C(t)[T.3]"),
    ],
)
def test_what_rests_on_one_cluster_is_nan(formula, cluster, name, kind):
    with warns("comes from a single"):
        fit = bl.fit(formula, drawn(designs.panel, 20, 10, 1), noise=bl.Sandwich(cluster, kind))
    j, x = fit.names.index(name), fit.names.index("x")
    assert np.isfinite(fit.coef[j])
    assert fit.table().iloc[j].drop("mean").isna().all()
    assert np.isfinite(fit.table().iloc[x]).all()
    assert np.isnan(fit.sample(5, seed=0)).any(axis=0).tolist() == np.isnan(fit.sd).tolist()
    with warns("this contrast comes from a single"):
        assert np.isnan(fit.contrast({name: 1}).interval()).all()
    with warns("comes from a single"):
        assert np.isnan(fit.prob(f"`{name}` > 0 and x > 0"))
    with warns("no test of|from a single"):
        assert bl.anova(fit)["p"].isna().tolist() == [False, True]


def test_one_treated_cluster_is_nan_even_if_it_has_most_of_the_rows():
    with warns("known of 'treated' comes from a single cluster"):
        fit = bl.mle("y ~ treated", drawn(designs.one_huge).eval("treated = g == 0"), noise=BY_G)
    assert np.isnan(fit.stderr).tolist() == [False, True]


@may_warn
def test_year_dummies_leave_a_slope_the_error_that_absorbed_years_do():
    data = drawn(designs.panel, 50, 10, 0)
    dummies, absorbed = (bl.mle(f, data, noise=TWO_WAY) for f in ("y ~ x + C(t)", "y ~ x | t"))
    n, p = 500, 2  # nested levels count as one intercept, and dummies as themselves
    close(dummies.stderr[1], absorbed.stderr[0] * np.sqrt((n - p) / (n - p - 9)))


@may_warn
def test_two_clusterings_are_no_surer_of_two_treated_firms_than_one():
    data = drawn(designs.panel, 30, 20, 2)
    one, two = (bl.fit("y ~ law | g + t", data, noise=n).interval() for n in (BY_G, TWO_WAY))
    close(two, one)


def test_hc1_says_when_it_counts_too_many_clusters():
    with warns("HC1 counts every cluster alike"):
        bl.mle("y ~ law | g + t", drawn(designs.panel, 30, 20, 2), noise=bl.Sandwich("g", "HC1"))


@may_warn
@pytest.mark.parametrize("kind", ["HC1", "HC2"])
@pytest.mark.parametrize("cluster", [None, "g", "pair"])
@pytest.mark.parametrize("absorbed", ["g", "g + t"])
def test_singletons_count_for_nothing(absorbed, cluster, kind):
    data = drawn(designs.singletons).eval("pair = g // 2")
    data.loc[len(data) - 1, "t"] = 99  # this row is alone in two ways
    with_them, without = (
        bl.mle(f"y ~ x | {absorbed}", rows, noise=bl.Sandwich(cluster, kind))
        for rows in (data, data[data.g < 5])
    )
    close(with_them.table(), without.table(), 1e-8)
    assert str(with_them).split("Assumes")[1] == str(without).split("Assumes")[1]


def test_singletons_as_in_fixest():
    """fixest 0.14.2: feols(y ~ x | g, cluster = ~g)"""
    fit = bl.mle("y ~ x | g", drawn(designs.singletons), noise=bl.Sandwich("g", "HC1"))
    close(fit.table()[["stderr", "df"]], [[0.07305079821, 4]], 1e-8)


@may_warn
def test_every_answer_agrees_with_a_widened_table(tmp_path):
    data = drawn(designs.one_huge)
    fit = bl.fit("y ~ x", data, noise=BY_G)
    row = fit.table().loc["x"]
    ends = row[["lower", "upper"]]
    assert fit._joint.errors.widens
    fit.save(tmp_path / "fit.npz")
    close(bl.load(tmp_path / "fit.npz").table(), fit.table())
    close(fit.contrast("x").interval()[0], ends)
    close(bl.effects(fit, data, "x").interval()[0], ends, 1e-6)
    close(np.sqrt(fit.cov.diagonal()), fit.sd)
    close(bl.anova(fit).loc["x", "p"], 2 * min(row.prob_positive, 1 - row.prob_positive), 1e-7)
    at_zero = fit.predictive({"x": [0]}, include_noise=False)
    close(at_zero.interval()[0], fit.interval()[0])
    close(bl.means(fit, data, at={"x": 0}).interval()[0], fit.interval()[0])


@may_warn
def test_draws_have_each_quantitys_own_tails():
    fit = bl.fit("y ~ law + x + C(t)", drawn(designs.panel, 30, 4, 2), noise=BY_G)
    assert fit.table().df.max() > 10 * fit.table().df.min()
    new = fit.predictive({"law": [0, 1], "x": 0, "t": 3}, include_noise=False)
    for draws, ends in (
        (fit.sample(40_000, 0), fit.interval()),
        (new.sample(40_000, 0), new.interval()),
    ):
        assert_allclose(
            ((draws > ends[:, 0]) & (draws < ends[:, 1])).mean(axis=0), 0.95, atol=0.005
        )


@pytest.mark.parametrize("df", [2, 5, 30])
def test_the_ratio_of_independent_normals_is_students(df):
    tails = RatioTails.of(np.eye(df)[None] / df, np.zeros(1), np.zeros((1, df)), np.ones(1))
    close(tails.quantile(0.05), [stats.t.ppf(0.975, df)], 0.05)


def test_the_ratio_of_correlated_normals_is_as_simulated():
    rng = np.random.default_rng(0)
    root = rng.normal(size=(5, 5)) * [[2], [1], [0.5], [0.3], [0.1]]
    covariance, (error, *terms) = root @ root.T, root @ rng.normal(size=(5, 100_000))
    tails = RatioTails.of(
        covariance[None, 1:, 1:], np.full(1, 0.1), covariance[:1, 1:], covariance[0, :1]
    )
    ratios = np.abs(error) / np.sqrt(np.square(terms).sum(axis=0) + 0.1)
    assert 0.04 < np.mean(ratios > tails.quantile(0.05)) < 0.06
