"""Bounds on a prior, against rejection sampling, quadrature and SciPy's optimisers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

import bayeslin as bl
from bayeslin._cli.settings import parse_priors
from bayeslin._linalg.truncation import truncated
from bayeslin._report.coefficients import coefficient_rows
from tests.support import may_warn, refused, warns

POSITIVE = bl.Flat(lower=0)
SHORT = {"draws": 600, "chains": 2}
BRIEF = {"draws": 300, "chains": 1}
N_GROUPS, GROUP_SIZE = 10, 6


def correlated(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = np.sqrt(0.9) * rng.normal(size=(n, 1)) + np.sqrt(0.1) * rng.normal(size=(n, d))
    return X + 2, rng.normal(size=n)


def table():
    """`a` is constant within a group, and `x` and `u` are correlated."""
    rng = np.random.default_rng(1)
    g = np.repeat(np.arange(N_GROUPS), GROUP_SIZE)
    X, noise = correlated(len(g), 2)
    data = pd.DataFrame({"g": g, "x": X[:, 0], "u": X[:, 1], "v": rng.normal(size=len(g))})
    data["t"] = np.tile(np.arange(GROUP_SIZE), N_GROUPS)
    data["a"] = rng.normal(size=N_GROUPS)[g]
    data["y"] = data.u - 0.6 * data.x - 0.3 * data.a + rng.normal(size=N_GROUPS)[g] + noise
    return data


def assert_law(draws, mean, sd, name):
    """With 1,000 effective draws, these are over four standard errors."""
    assert abs(draws.mean() - mean) < 0.14 * sd, name
    assert draws.std() == pytest.approx(sd, rel=0.18), name


def assert_like_grid(draws, weights, values, name):
    mean = np.sum(weights * values)
    assert_law(draws, mean, np.sqrt(np.sum(weights * (values - mean) ** 2)), name)


@may_warn
@pytest.mark.parametrize(
    ("more", "prior", "noise"),
    [
        ("", {"x": bl.Flat(lower=-0.7), "u": bl.Flat(lower=0.6, upper=1)}, None),
        ("", {"x": bl.Normal(0, 1, upper=-1), "Intercept": bl.Flat(lower=0)}, bl.HalfNormal(1)),
        ("", {"x": bl.Flat(upper=-0.5), "*": bl.Shrink()}, None),
        ("", {"x": bl.Flat(lower=-0.4), "*": bl.SpikeAndSlab()}, 1.0),
        ("+ (1 | g)", {"x": bl.Flat(lower=-1), "a": bl.Normal(0, 1, lower=0)}, None),
        ("", {"x": bl.Flat(lower=-1), "a": bl.Flat(lower=-0.4)}, bl.AR1("t", by="g")),
    ],
    ids=["flat", "normal", "shrink", "spike", "groups", "series"],
)
def test_draws_match_rejection_sampling(more, prior, noise):
    formula, data = f"y ~ x + u + v + a {more}", table()
    bounded = {name: p for name, p in prior.items() if p._is_bounded}
    lifted = prior | {name: replace(p, lower=None, upper=None) for name, p in bounded.items()}
    size = 2_500 if "*" in prior else 40_000
    whole = bl.fit(formula, data, prior=lifted, noise=noise, draws=size, chains=2).draws
    ends = {name: p._ends for name, p in bounded.items()}
    holds = np.all([(lo < whole[k]) & (whole[k] < hi) for k, (lo, hi) in ends.items()], axis=0)
    assert holds.sum() > 1000
    assert holds.mean() < 0.6
    draws = bl.fit(formula, data, prior=prior, noise=noise, **SHORT).draws
    for name in set(draws) - {"slab_scale"} - ({"noise_sd"} if noise == 1 else set()):
        assert_law(draws[name], whole[name][holds].mean(), whole[name][holds].std(), name)
    for name, (lower, upper) in ends.items():
        assert lower <= draws[name].min() < draws[name].max() <= upper


@pytest.mark.parametrize("beyond", [5, 50])
def test_far_beyond_a_bound_the_slope_is_the_tail_of_its_t(beyond):
    data = table()
    free = bl.mle("y ~ x", data)
    df, slope, stderr = len(data) - 2, free.coef[1], free.stderr[1]
    fit = bl.fit("y ~ x", data, prior=bl.Flat(lower=slope + beyond * stderr), **SHORT)
    t = beyond + np.linspace(0, 20 * (df + beyond**2) / (df * beyond), 20_001)
    weights = special.softmax(stats.t.logpdf(t, df))
    assert_like_grid(fit.draws["x"], weights, slope + t * stderr, "x")
    squares = free.noise_sd**2 * (df + t**2)  # given the slope, σ² is this over a χ² of df + 1
    variance = weights @ squares / (df - 1)
    assert np.mean(fit.draws["noise_sd"] ** 2) == pytest.approx(variance, rel=0.025)
    assert "press hard" in str(fit)


def by_quadrature(data, name, lower, scale):
    """Weights on a grid of σ and the groups' sd, whose prior is `HalfNormal(scale)`."""
    grid = np.meshgrid(np.geomspace(0.3, 40, 300), np.geomspace(1e-3, 6 * scale, 400))
    noise_sd, group_sd = grid
    columns = data[[name, "y"]] - data[[name, "y"]].mean()
    means = columns.groupby(data.g).transform("mean").to_numpy()
    within = columns.to_numpy() - means
    between = noise_sd**2 + GROUP_SIZE * group_sd**2
    gram = within.T @ within / noise_sd[..., None, None] ** 2
    gram += means.T @ means / between[..., None, None]
    xx, xy, yy = gram[..., 0, 0], gram[..., 0, 1], gram[..., 1, 1]
    logs = -(len(data) - N_GROUPS) * np.log(noise_sd) - (N_GROUPS - 1) * np.log(between) / 2
    logs += special.log_ndtr((xy / xx - lower) * np.sqrt(xx)) - (np.log(xx) + yy - xy**2 / xx) / 2
    logs += np.log(group_sd) - (group_sd / scale) ** 2 / 2
    return special.softmax(logs), noise_sd, group_sd


@pytest.mark.parametrize(("name", "beyond"), [("a", 5), ("a", 50), ("x", 50)])
def test_a_bound_far_from_the_data_moves_the_scales(name, beyond):
    data, formula, sd = table(), f"y ~ {name} + (1 | g)", "sd(Intercept | g)"
    free = bl.mle(formula, data, reml=True)
    lower = free.coef[1] + beyond * free.stderr[1]
    prior = {name: bl.Flat(lower=lower), sd: bl.HalfNormal(20)}
    fit = bl.fit(formula, data, prior=prior, **SHORT)
    weights, noise_sd, group_sd = by_quadrature(data, name, lower, 20)
    assert_like_grid(fit.draws["noise_sd"], weights, noise_sd, "noise_sd")
    assert_like_grid(fit.draws[sd], weights, group_sd, sd)


def test_heavy_tails_are_weighted_at_the_bounded_fit():
    data = table()
    fit = bl.fit("y ~ x", data, prior=bl.Flat(lower=3), noise=bl.StudentT(4), **SHORT)
    x, y = (data.x - data.x.mean()).to_numpy(), data.y.to_numpy()
    axes = y.mean() + np.linspace(-2, 2, 31), np.arange(3.005, 3.8, 0.01), np.geomspace(1, 5, 31)
    level, slope, sd = np.meshgrid(*axes)
    t = (y - level[..., None] - slope[..., None] * x) / sd[..., None]
    weights = special.softmax(-2.5 * np.log1p(t**2 / 4).sum(axis=-1) - len(y) * np.log(sd))
    assert_like_grid(fit.draws["x"], weights, slope, "x")
    assert_like_grid(fit.draws["noise_sd"], weights, sd, "noise_sd")


def test_twenty_correlated_columns_mix():
    X, noise = correlated(200, 20)
    y = X @ np.repeat([0.5, 0.05, 0, -0.3], 5) + noise
    assert bl.fit(X, y, prior=POSITIVE, **SHORT).table()["ess"].min() > 600


@pytest.mark.parametrize("beyond", [-1, 2, 50, 1e4])
def test_the_mass_of_a_box(beyond):
    one = truncated(np.array([-2.0 * beyond]), np.array([[4.0]]), np.zeros(1), np.full(1, np.inf))
    assert one.log_mass == pytest.approx(special.log_ndtr(-beyond), rel=1e-9)
    covariance = 0.5 + 0.5 * np.eye(5)  # each of six exchangeable normals is as likely to be least
    orthant = truncated(np.zeros(5), covariance, np.zeros(5), np.full(5, np.inf))
    assert orthant.log_mass == pytest.approx(-np.log(6), abs=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_the_mode_is_bounded_least_squares(seed):
    X, noise = correlated(40, 12, seed)
    rng = np.random.default_rng(seed)
    y, weights = X @ rng.normal(size=12) + noise, rng.uniform(0.5, 2, 40)
    upper = np.tile([0.5, np.inf], 6)
    prior = {"*": bl.Flat(lower=0, upper=upper), "Intercept": bl.Flat(lower=-1)}
    found = bl.map_estimate(X, y, prior=prior, weights=weights)
    rows = np.column_stack([np.ones(40), X, y]) * np.sqrt(weights)[:, None]
    ends = np.append(-1, np.zeros(12)), np.append(np.inf, upper)
    wanted = optimize.lsq_linear(rows[:, :-1], rows[:, -1], ends, method="bvls", tol=1e-13)
    assert_allclose(found.coef, wanted.x, atol=1e-9)
    free = np.sum(wanted.active_mask == 0)
    assert found.noise_sd == pytest.approx(np.sqrt(2 * wanted.cost / (40 - free)))
    assert "press against a bound" in str(found)


@may_warn
def test_the_mode_beside_normal_and_laplace_priors():
    X, noise = correlated(40, 5)
    y = X @ [-1, 1, 1, 0, 1] + noise
    prior = {("x0", "x1"): bl.Normal(0.1, 0.5, lower=0), "x2": bl.Normal(0, 0.3)}
    found = bl.map_estimate(X, y, prior=prior | {"*": bl.Laplace(0, 0.1)}, noise=0.8)

    def objective(v):  # the last two slopes are the differences of positive parts
        w = np.append(v[1:4], v[4:6] - v[6:])
        normal = np.sum((w[:2] - 0.1) ** 2) / 0.25 + w[2] ** 2 / 0.09
        return (np.sum((y - v[0] - X @ w) ** 2) / 0.64 + normal) / 2 + v[4:].sum() / 0.1

    ends = [(None, None), (0, None), (0, None), (None, None)] + [(0, None)] * 4
    v = optimize.minimize(objective, np.zeros(8), method="SLSQP", bounds=ends, tol=1e-14).x
    assert_allclose(found.coef, np.append(v[:4], v[4:6] - v[6:]), atol=1e-5)


def test_the_mode_beside_groups_is_near_that_with_the_slope_held():
    data = table()
    found = bl.map_estimate("y ~ x + v + (1 | g)", data, prior={"x": bl.Flat(lower=3)})
    held = bl.mle("y ~ offset(3 * x) + v + (1 | g)", data, reml=True)
    assert found.coef[1] == 3
    assert found.noise_sd == pytest.approx(held.noise_sd, rel=0.05)
    assert np.all(np.abs(found.coef[[0, 2]] - held.coef) < 0.2 * held.stderr)


@may_warn
@pytest.mark.parametrize("verb", [bl.fit, bl.map_estimate])
def test_it_is_saved_and_updated(verb, tmp_path):
    data, formula = table(), "y ~ x + u + (1 | g)"
    options = {"prior": bl.Flat(lower=[2, -np.inf])} | (BRIEF if verb is bl.fit else {})
    first = verb(formula, data[:40], **options)
    first.save(tmp_path / "model.npz")
    loaded = bl.load(tmp_path / "model.npz")
    assert "press" in str(loaded)
    assert str(loaded) == str(first)
    assert_array_equal(loaded.predict(data), first.predict(data))
    whole = verb(formula, data, **options)
    assert_allclose(loaded.update(data[40:]).coef, whole.coef, atol=0.1)


@may_warn
def test_a_sign_that_the_prior_sets_is_not_tested():
    fit = bl.fit("y ~ v + u", table(), prior={"v": POSITIVE, "u": bl.Flat(lower=-9)}, **BRIEF)
    with warns("no test of 'v'"):
        assert bl.anova(fit)["p"].isna().tolist() == [True, False]
    assert "Bounds set the sign of 'v', so" in str(fit)
    assert "press" not in str(fit)
    assert fit.log_evidence is None
    directions = {row.name: row.direction for row in coefficient_rows(fit)}
    assert directions == {"v": "assumed", "u": "higher", "Intercept": ""}


def test_the_prior_density_is_truncated():
    X, y = correlated(20, 1)
    found = bl.map_estimate(X, y, prior=bl.Normal(1, 2, lower=0, upper=2), noise=1)
    wanted = stats.truncnorm(-0.5, 0.5, 1, 2).logpdf([0.3, 2.1])
    assert_allclose(found.log_prior([[0, 0.3], [0, 2.1]]), wanted)


def test_an_exact_fit_leaves_noise_only_if_it_breaks_a_bound():
    X = correlated(20, 3)[0]
    with warns("fits the rows exactly"):
        assert_allclose(bl.fit(X, X @ [1, 0, 2], prior=POSITIVE).coef, [0, 1, 0, 2], atol=1e-12)
    assert bl.fit(X, X @ [1, -1, 2], prior=POSITIVE, **SHORT).noise_sd > 0.1


def test_a_column_that_the_levels_absorb_has_no_bound():
    with warns("No estimate for 'a'"):
        found = bl.map_estimate("y ~ x + a | g", table(), prior=bl.Flat(lower=2))
    assert_array_equal(found.coef, [2, np.nan])


def test_the_command_line_spells_bounds():
    parsed = parse_priors(["price=flat(upper=0)", "normal(0, 1, lower=-0.5)"])
    assert parsed == {"price": bl.Flat(upper=0), "*": bl.Normal(0, 1, lower=-0.5)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bl.Flat(lower=1, upper=0), "lower must be below its upper"),
        (lambda: bl.Normal(0, 1, lower=[0, 1], upper=1), "lower must be below its upper"),
        (lambda: bl.Flat(lower=[0, 0], upper=[1, 1, 1]), "lower has length 2"),
        (lambda: bl.Flat(upper=np.nan), "upper must be a number"),
        (lambda: bl.fit("y ~ x", table(), prior=bl.Flat(lower=[0, 0])), "covers 1 coefficient"),
        (lambda: bl.fit("y ~ x", table(), noise=POSITIVE), "Bounds are for coefficients"),
        (lambda: bl.fit("y ~ s(x)", table(), prior=POSITIVE), "smooth takes no bounds"),
        (lambda: bl.fit("y ~ s(x)", table(), prior={"s(x)": POSITIVE}), "part of a smooth"),
        (lambda: bl.fit("y ~ x", table(), prior=POSITIVE, noise=bl.Sandwich()), "beside bounds"),
        (lambda: bl.map_estimate("y ~ x + I(-x)", table(), prior=POSITIVE), "depends on the other"),
    ],
)
def test_bad_input(call, message):
    with refused(message):
        call()
