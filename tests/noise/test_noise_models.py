"""Uneven spread and heavy tails, against brute force, simulation and real data."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayeslin as bl
from bayeslin._design import array_rows
from support import close, diamonds, few_nodes, may_warn, problem, refused, warns, with_ones

MODELS = [bl.Gaussian("~ x0"), bl.StudentT(4), bl.StudentT(), bl.StudentT(spread="~ x0")]


def noisy(noise, n=120, d=2, seed=0):
    """Data from the noise model itself, with an intercept of 1 and slopes of 0.5."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    errors = rng.standard_t(4, n) if isinstance(noise, bl.StudentT) else rng.normal(size=n)
    return X, 1 + X.sum(axis=1) / 2 + errors * np.exp(0.6 * X[:, 0] * bool(noise.spread))


def importance_sample(X, y, noise, prior, fit):
    """Weighted draws from the exact posterior: w, log σ at each row, and df."""
    n, d = X.shape
    noise_table = fit.noise_table()
    centre = [*fit.coef, *noise_table["mean"][: 1 + bool(noise.spread)]] + [1.5] * (
        noise.df is None
    )
    sds = [*fit.sd, *noise_table["sd"][: 1 + bool(noise.spread)]] + [0.9] * (noise.df is None)
    proposal = stats.multivariate_t(centre, 1.3 * np.diag(sds) ** 2, df=6, seed=0)
    draws = proposal.rvs(60_000)
    w, level = draws[:, : d + 1], draws[:, d + 1]
    slope = draws[:, d + 2] if noise.spread else 0 * level
    logs = stats.norm.logpdf(slope * X[:, 0].std(), 0, 5) - proposal.logpdf(draws)
    df = np.full(len(w), min(noise.df or 0, 1e8))
    if noise.df is None:
        df = 1 + np.exp(np.minimum(draws[:, -1], 10))
        logs += stats.gamma.logpdf(df, 2, scale=10) + draws[:, -1]
    if isinstance(prior, bl.Normal):
        logs += stats.norm.logpdf(w[:, 1:], prior.mean, prior.sd).sum(axis=1)
    elif prior is not None:
        tau = np.exp(np.arange(-6, 6, 0.25))
        sd = np.exp(level + slope * X[:, 0].mean())[:, None] * tau / np.sqrt(d)
        squares = np.sum((w[:, 1:] * X.std(axis=0)) ** 2, axis=1)[:, None]
        logs += special.logsumexp(
            np.log(tau / (1 + tau**2)) - d * np.log(sd) - squares / (2 * sd**2), axis=1
        )
    log_sd = level[:, None] + np.outer(slope, X[:, 0])
    z = (y - w @ with_ones(X).T) * np.exp(-log_sd)
    logs += n * (np.log(special.poch(df / 2, 0.5)) - np.log(df) / 2) - log_sd.sum(axis=1)
    logs -= (df + 1) / 2 * np.log1p(z * z / df[:, None]).sum(axis=1)
    return special.softmax(logs), w, log_sd, df


@pytest.mark.parametrize("prior", [None, bl.Normal(0.3, 0.1), bl.Shrink()], ids=str)
@pytest.mark.parametrize("noise", MODELS, ids=str)
def test_the_approximation_is_close_to_the_exact_posterior(noise, prior):
    X, y = noisy(noise, n=80)
    fit = bl.fit(X, y, prior=prior, noise=noise)
    mass, w, log_sd, df = importance_sample(X, y, noise, prior, fit)
    mean = mass @ w
    sd = np.sqrt(mass @ (w - mean) ** 2)
    assert np.all(np.abs(fit.coef - mean) < 0.05 * sd)
    close(fit.sd / sd, np.ones(3), 0.05)
    row = np.argmax(X[:, 0])  # where the noise model is least sure
    for q in 0.025, 0.8:
        z = (fit.predictive(X[row]).quantile(q) - w @ with_ones(X)[row]) * np.exp(-log_sd[:, row])
        assert mass @ special.stdtr(df, z) == pytest.approx(q, abs=0.008)


def test_a_constant_spread_is_the_plain_fit():
    X, y = problem(40, 3)
    plain, fit = bl.fit(X, y), bl.fit(X, y, noise=bl.Gaussian("~ 1"))
    close(fit.interval(), plain.interval(), 1e-5, scale=np.diff(plain.interval()))
    bounds = plain.predictive(X).interval()
    close(fit.predictive(X).interval(), bounds, 2e-3, scale=np.diff(bounds))
    close(fit.noise_sd, plain.noise_sd, 1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_a_coefficient_of_a_small_group_has_that_group_s_tails(seed):
    """With the other group's mean all but known, its interval is Student's on 3 df."""
    y = np.random.default_rng(seed).normal(size=2004)
    fit = bl.fit("y ~ g", {"y": y, "g": ["a"] * 2000 + ["b"] * 4}, noise=bl.Gaussian("~ g"))
    close(np.diff(fit.interval()[1]), [2 * stats.t.ppf(0.975, 3) * stats.sem(y[-4:])], 0.1)


def test_a_group_of_two_rows_has_an_interval_as_wide_as_they_leave_it(frame):
    rows = frame.assign(g=["one"] * 58 + ["two"] * 2)
    fit = bl.fit("y ~ g", rows, noise=bl.Gaussian("~ g"))
    assert np.diff(fit.interval()[1]) > 2 * 3 * rows.y[58:].sem()


def test_loo_says_when_one_step_is_not_enough():
    X, y = noisy(MODELS[1], 60)
    X[0], y[0] = 40, 0
    with warns("unreliable"):
        bl.loo(bl.fit(X, y, noise=MODELS[1]), X, y)


def test_the_mean_needs_no_spread_columns(frame):
    fit = bl.fit("y ~ a", frame, noise=bl.StudentT(spread="~ b"))
    close(fit.predict({"a": 2.0}), [fit.coef @ [1, 2]])
    close(fit.predictive({"a": 0.0}, include_noise=False).sd, fit.sd[:1])
    close([fit.draws[name].std() for name in fit.names], fit.sd, 0.05)
    close(fit.draws["log_sd:b"].mean(), fit.noise_table().loc["log_sd:b", "mean"], 0.1)


def test_one_enormous_outlier():
    X, y = noisy(bl.Gaussian(), 1000)
    y[0] = 1e15
    close(bl.fit(X, y, noise=MODELS[1]).coef, bl.fit(X[1:], y[1:], noise=MODELS[1]).coef, 1e-3)


def test_held_out_diamonds_are_covered_in_every_fifth():
    data = diamonds().sample(frac=1, random_state=0)
    train, test = data[:40_000], data[40_000:]
    fit = bl.fit("price ~ poly(carat, 3)", train, noise=bl.Gaussian(spread="~ log(carat)"))
    lower, upper = fit.predictive(test).interval(0.9).T
    coverage = test["price"].between(lower, upper).groupby(pd.qcut(test["carat"], 5)).mean()
    assert coverage.between(0.86, 0.97).all()


@pytest.mark.parametrize("noise", [bl.StudentT(4), bl.StudentT()], ids=str)
def test_a_tenth_of_gross_outliers(noise):
    clean, dirty = [], []
    for seed in range(12):
        X, y = noisy(bl.Gaussian(), 200, 3, seed)
        clean.append(bl.fit(X, y).coef - [1, 0.5, 0.5, 0.5])
        y[:20] += np.random.default_rng(seed).uniform(20, 100, 20)
        fit = bl.fit(X, y, noise=noise)
        dirty.append(fit.coef - [1, 0.5, 0.5, 0.5])
        assert set(list(fit.discounted)[:20]) == set(range(20))
    assert np.linalg.norm(dirty) < 1.5 * np.linalg.norm(clean)


@few_nodes
@pytest.mark.parametrize("noise", MODELS, ids=str)
def test_units_counts_and_chunks(noise, monkeypatch):
    X, y = noisy(noise)
    options = {"noise": noise, "prior": bl.Shrink()}
    fit, counts = bl.fit(X, y, **options), np.arange(120) % 3
    scaled = bl.fit(X * [1e6, 1e-6] + [1e9, 0], 1e-5 * y + 7, **options)
    close(scaled.sd[1:] * [1e11, 0.1], fit.sd[1:], 1e-6)
    copies = bl.fit(X.repeat(counts, axis=0), y.repeat(counts), **options)
    close(bl.fit(X, y, counts=counts, **options).cov, copies.cov, 1e-6)
    table = pd.DataFrame({"x0": X[:, 0], "x1": X[:, 1], "y": y})
    close(bl.fit("y ~ x0 + x1", dd.from_pandas(table, 3), **options).cov, fit.cov, 1e-8)
    monkeypatch.setattr(array_rows, "BLOCK_VALUES", 150)
    chunked = bl.fit(X, y, **options)
    close(chunked.coef, fit.coef, 1e-4)
    assert list(chunked.discounted) == list(fit.discounted)


@may_warn
@pytest.mark.parametrize("noise", MODELS, ids=str)
def test_loo_is_close_to_refits(noise):
    X, y = noisy(noise, 60)
    result = bl.loo(bl.fit(X, y, noise=noise), X, y)
    # The worst predicted rows are those that an approximation would get wrong.
    rows = np.argsort(result.logpdf)[[0, 1, 2, 3, 4, 15, 30, 45, 59]]
    refits = [
        bl.fit(np.delete(X, i, 0), np.delete(y, i), noise=noise).predictive(X[i]) for i in rows
    ]
    close(result.mean[rows], [law.mean[0] for law in refits], 0.02, scale=y.std())
    assert result.logpdf[rows].sum() == pytest.approx(
        sum(law.logpdf(v)[0] for law, v in zip(refits, y[rows], strict=True)), abs=1
    )


@pytest.mark.parametrize("noise", MODELS, ids=str)
def test_draws_follow_the_predictive(noise):
    X, y = noisy(noise)
    law = bl.fit(X, y, noise=noise).predictive(X[:3], weights=[1, 4, 0.5])
    close(np.mean(law.sample(40_000, 0) < law.quantile(0.9), axis=0), np.full(3, 0.9), 0.006)
    close(law.cdf(law.quantile(0.01)), np.full(3, 0.01), 1e-6)


def test_spread_columns_have_gaps_and_levels_of_their_own(frame, tmp_path):
    noise = bl.StudentT(spread="~ g + scale(b)")
    fit = bl.fit("y ~ a", frame.assign(b=frame["b"].where(frame.index != 3)), noise=noise)
    assert fit.n_dropped == 1
    close(fit.cov, bl.fit("y ~ a", frame.drop(3), noise=noise).cov)
    fit.save(tmp_path / "model.npz")
    loaded, new = bl.load(tmp_path / "model.npz"), {"a": 1.0, "b": 2.0, "g": ["red", "pink"]}
    assert str(loaded) == str(fit)
    with pytest.warns(bl.BayeslinWarning, match="pink"):
        close(
            loaded.predictive(new).interval(),
            [fit.predictive(new | {"g": "red"}).interval()[0], [np.nan] * 2],
        )


def test_check_names_an_option_that_helps_and_compare_agrees(tmp_path):
    X, y = noisy(MODELS[0], 500)
    plain, mended = bl.fit(X, y), bl.fit(X, y, noise=MODELS[0])
    assert 'noise=bl.Gaussian(spread="~ x0")' in bl.check(plain, X, y).findings[0]
    assert bl.check(mended, X, y).findings == []
    assert bl.compare({"plain": plain, "mended": mended}, X, y).names[0] == "mended"
    bl.report(mended, X, tmp_path / "report.html", y=y)
    assert "log sd" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_what_cannot_be_done_is_refused_with_the_reason(frame):
    noise = bl.StudentT(4)
    cases = {
        "old rows": lambda: bl.fit("y ~ a", frame, noise=noise).update(frame),
        "rows themselves": lambda: bl.fit(bl.sufficient_stats("y ~ a", frame), noise=noise),
        "at least": lambda: bl.fit("y ~ a", frame[:4], noise=noise),
        "response": lambda: bl.fit("y ~ a", frame, noise=bl.Gaussian("~ y")),
        "not allowed": lambda: bl.fit("y ~ a", frame, noise=bl.Gaussian("~ open('f')")),
        "exactly": lambda: bl.fit("y ~ a", frame.assign(y=(frame.index > 56) * 1.0), noise=noise),
        "df": lambda: bl.StudentT(0),
    }
    for reason, call in cases.items():
        with refused(reason):
            call()
