"""Parts in combination: against dense covariances, and through everything that a fit can do."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import bayeslin as bl
from bayeslin._base import limits
from bayeslin._cli import main
from bayeslin._engines.integrated import regions, search
from bayeslin._fit import solving, sourcing
from bayeslin._results.predictions import Predictions
from support import close, few_nodes, may_warn, refused, same_covariance, undrawn

FEW_DRAWS = {"draws": 300, "chains": 2}


def panel(groups=16, times=8, seed=0, irregular=False):
    """Varying slopes, year effects, and noise that grows, carries on and has heavy tails."""
    rng = np.random.default_rng(seed)
    g, year = np.divmod(np.arange(groups * times), times)
    t = year + irregular * rng.uniform(0, 0.95, len(g))
    steps = rng.standard_t(5, (groups, times))
    for i in range(1, times):
        steps[:, i] += 0.5 * steps[:, i - 1]
    x, z = rng.normal(size=(2, len(g)))
    levels = rng.normal(size=groups)[g] + 0.3 * rng.normal(size=groups)[g] * t
    y = 1 + x + 0.5 * t + levels + rng.normal(size=times)[year] + steps.ravel() * np.exp(0.1 * t)
    columns = {"y": y, "x": x, "z": z, "t": t, "year": year, "g": g, "top": g // 2}
    return pd.DataFrame(
        columns | {"arm": np.where(g % 2, "b", "a"), "w": rng.uniform(1, 3, len(g))}
    )


def same(labels):
    return np.equal.outer(*[np.asarray(labels)] * 2)


def dense_covariance(fit, rows, step):
    """ZΛΛᵀZᵀ + DRD, from an estimate's own tables."""
    noise = fit.noise_table()["estimate"]
    rho, nugget = noise.get("rho", 0), noise.get("nugget", 0)
    lags = np.abs(np.subtract.outer(*[rows.t.to_numpy()] * 2)) / step
    R = ((1 - nugget) * rho**lags * same(rows.g) + nugget * np.eye(len(rows))) / (
        (1 - nugget) * (1 - rho**2) + nugget
    )
    log_sd = noise.get("log_sd:Intercept", np.log(fit.noise_sd)) + noise.get("log_sd:t", 0) * rows.t
    sd = np.exp(log_sd.to_numpy()) / np.sqrt(rows.w.to_numpy())
    V = R * np.outer(sd, sd)
    table = fit.group_table()["estimate"] if "|" in fit._stats._design.formula else {}
    for name in "g", "top", "year":
        a, b = (table.get(f"sd({term} | {name})", 0) for term in ("Intercept", "t"))
        both = a * b * table.get(f"cor(Intercept, t | {name})", 0)
        Z = np.column_stack([np.ones(len(rows)), rows.t])
        V += Z @ [[a * a, both], [both, b * b]] @ Z.T * same(rows[name])
    return V


GROUP_TERMS = [
    "",
    "+ (1 + t | g)",
    "+ (1 | year)",
    "+ (1 | g) + (1 | year)",
    "+ (1 | top) + (0 + t | g)",
    "+ (1 | g) | year",
    "| g + year",
]


@may_warn
@pytest.mark.parametrize("terms", GROUP_TERMS)
@pytest.mark.parametrize("irregular", [False, True], ids=["regular", "nugget"])
def test_reml_and_its_forecasts_are_those_of_the_dense_covariance(terms, irregular):
    rows = panel(times=9, irregular=irregular).sample(frac=1, random_state=0)
    is_old = (rows.year < 8) | (rows.g < 8)
    rows = pd.concat([rows[is_old], rows[~is_old]])
    old, n = rows[: is_old.sum()], is_old.sum()
    noise = [bl.AR1("t", by="g"), bl.Gaussian("~ t")]
    fit = bl.mle(f"y ~ x {terms}", old, noise=noise, weights="w", reml=True)
    assert ("nugget" in fit.noise_table().index) == irregular
    absorbed = [name for name in ("g", "year") if name in terms.rpartition(")")[2]]
    X = np.column_stack([rows.x, np.ones(len(rows)), *(pd.get_dummies(rows[a]) for a in absorbed)])
    V = dense_covariance(fit, rows, fit._stats._series.clock.step)
    inverse = np.linalg.inv(V[:n, :n])
    covariance = np.linalg.pinv(X[:n].T @ inverse @ X[:n], 1e-10)
    w = covariance @ X[:n].T @ inverse @ old.y
    close(fit.coef[-1], w[0], 1e-6)
    close(fit.stderr[-1], covariance[0, 0] ** 0.5, 1e-6)

    gain = V[n:, :n] @ inverse
    left = X[n:] - gain @ X[:n]
    expected = V[n:, n:] - gain @ V[:n, n:] + left @ covariance @ left.T
    law = Predictions.of(fit._model, rows[n:], noise=True, weights="w")
    law = law.distribution(fit._model.solved.joint)
    close(law.mean, X[n:] @ w + gain @ (old.y - X[:n] @ w), 1e-6, scale=1)
    same_covariance(law.cov, expected, 1e-6)
    same_covariance(np.cov(law.sample(20_000, 0).T), expected, 0.04)


def test_the_estimate_is_the_peak_of_the_dense_restricted_likelihood():
    rows = panel(irregular=True)
    noise = [bl.AR1("t", by="g"), bl.Gaussian("~ t")]
    fit = bl.mle("y ~ x + (1 | top) + (1 | year)", rows, noise=noise, weights="w", reml=True)
    X, step = np.column_stack([np.ones(len(rows)), rows.x]), fit._stats._series.clock.step
    tables = {"noise": fit.noise_table(), "group": fit.group_table()}

    class Moved:
        _stats, noise_sd = fit._stats, fit.noise_sd

        def __init__(self, moves):
            cut = len(tables["noise"])
            self.noise_table = lambda: tables["noise"] + moves[:cut, None]
            self.group_table = lambda: tables["group"] + moves[cut:, None]

    def deviance(moves):
        V = dense_covariance(Moved(moves), rows, step)
        inverse = np.linalg.inv(V)
        A = X.T @ inverse @ X
        e = rows.y - X @ np.linalg.solve(A, X.T @ inverse @ rows.y)
        return np.linalg.slogdet(V)[1] + np.linalg.slogdet(A)[1] + e @ inverse @ e

    size = sum(map(len, tables.values()))
    assert np.abs(optimize.approx_fprime(np.zeros(size), deviance, 1e-7)).max() < 0.05


SHORTCUTS = [
    ("y ~ x + z", {}),
    ("y ~ x + z", {"prior": bl.Shrink()}),
    ("y ~ x + z", {"prior": bl.Normal(0, 0.3)}),
    ("y ~ x + z", {"prior": bl.Normal(0, 0.3), "noise": 2.0}),
    ("y ~ x + s(t, k=5)", {}),
    ("y ~ x + (1 + t | g)", {}),
    ("y ~ x + (1 | top/g) + (1 | year)", {}),
    ("y ~ x | g + year", {"prior": bl.Shrink()}),
    ("y ~ x", {"noise": bl.AR1("t", by="g")}),
    ("y ~ x + (1 | g)", {"noise": bl.AR1("t", by="g")}),
    ("y ~ x | g", {"noise": bl.AR1("t", by="g")}),
]


@pytest.mark.parametrize(("formula", "options"), SHORTCUTS, ids=str)
def test_each_shortcut_equals_the_general_path(formula, options, monkeypatch):
    rows, new = panel(), panel(times=9)[8::9].assign(year=0)
    quick = bl.fit(formula, rows, weights="w", **options)
    monkeypatch.setattr(solving, "source_of", sourcing.row_source)
    monkeypatch.setattr(solving, "_exact", lambda p: solving.integrate(sourcing.row_source(p)))
    monkeypatch.setattr("bayeslin._fit.pipeline.polished", lambda *_: None)
    general = bl.fit(formula, rows, weights="w", **options)
    assert type(general._joint.nodes.source).__name__ == "Kept"
    close(general.interval(), quick.interval(), 0.01, scale=quick.sd[:, None])
    close(general.noise_sd, quick.noise_sd, 0.003)
    expected = quick.predictive(new)
    close(general.predictive(new).interval(), expected.interval(), 0.01, scale=expected.sd[:, None])


AR1, ROBUST = bl.AR1("t", by="g"), bl.Sandwich("g")
MODELS = {
    "all noise": ("(1 + t | g)", {"noise": [bl.StudentT(spread="~ t"), AR1]}),
    "own sds": ("(1 | g)", {"noise": bl.Gaussian("~ t + (1 | g)"), "prior": bl.Shrink()}),
    "nugget": ("s(z, k=5) + (1 | year)", {"noise": bl.AR1("t", by="g", nugget=True)}),
    "sandwich": ("s(z, k=5) + (1 | g)", {"noise": [ROBUST, AR1, bl.StudentT(4)]}),
    "sandwich, prior": ("z | year", {"noise": ROBUST, "prior": bl.Normal(0, 1)}),
    "horseshoe": ("z + (1 | g)", {"noise": [AR1, bl.StudentT(4)], "prior": bl.Horseshoe()}),
    "laplace": ("s(z, k=5) | year", {"prior": bl.Laplace(0, 1)}),
    "spike": ("z + (1 | g)", {"noise": AR1, "prior": bl.SpikeAndSlab()}),
}


def combined(name, data, **changes):
    terms, options = MODELS[name]
    return bl.fit(f"y ~ x + arm + t + {terms}", data, **options | changes, **FEW_DRAWS)


@undrawn
@few_nodes
@may_warn
@pytest.mark.parametrize("name", MODELS)
def test_a_combination_answers_every_question(name, tmp_path, monkeypatch):
    rows, new = panel(groups=8), panel(groups=10, times=9)[8::9].assign(year=0)
    fit = combined(name, rows)
    law = fit.predictive(new)
    close(law.mean, fit.predict(new), 1e-9)
    close(np.mean(law.sample(4000, 0) < law.quantile(0.9), axis=0), np.full(10, 0.9), 0.035)
    close(law.cov.diagonal(), law.sd**2, 1e-9)
    assert 0.75 < np.mean(np.abs(pd.Series(bl.loo(fit, rows).pit).dropna() - 0.5) < 0.45) <= 1
    noise = [part for part in np.ravel(MODELS[name][1].get("noise")) if part != ROBUST]
    refit = combined(name, rows[rows.g < 4], noise=noise).predictive(rows[rows.g >= 4])
    close(bl.loo(fit, rows, by=rows.g // 4).mean[32:], refit.mean, 0.1, scale=refit.sd)
    assert "check" in str(bl.check(fit, rows)).lower()
    slope = fit.coef[fit.names.index("x")]
    close(bl.effects(fit, rows, "x").table().select_dtypes("number").iloc[0, 0], slope, 1e-6)
    assert np.isfinite(bl.means(fit, rows, "arm").table().select_dtypes("number")).all(axis=None)
    assert name == "spike" or bl.anova(fit).loc["x"].notna().all()
    assert all(draws.shape == (2, 300) for draws in fit.draws.values())
    bl.report(fit, rows, tmp_path / "report.html")

    fit.save(tmp_path / "model.npz")
    monkeypatch.setattr(search, "find_peak", None)  # so that solving again would fail
    loaded = bl.load(tmp_path / "model.npz")
    assert str(loaded) == str(fit)
    close(loaded.predictive(new).interval(), law.interval(), 1e-9)
    close(bl.loo(loaded, rows).elpd, bl.loo(fit, rows).elpd, 1e-9)


@few_nodes
@may_warn
@pytest.mark.parametrize("name", ["all noise", "own sds", "nugget", "sandwich"])
def test_files_dask_and_the_disk_give_the_fit_of_a_frame(name, tmp_path, monkeypatch):
    rows = panel(groups=8)
    fit = combined(name, rows.sample(frac=1, random_state=0))
    by_time = rows.sort_values("t", kind="stable")
    for i, part in enumerate([by_time[:20], by_time[20:45], by_time[45:]]):
        part.to_parquet(tmp_path / f"{i}.parquet")
    monkeypatch.setattr(limits, "SHELF_BYTES", 3000)
    for data in str(tmp_path / "*.parquet"), dd.from_pandas(by_time.reset_index(drop=True), 2):
        other = combined(name, data)
        close(other.interval(), fit.interval(), 1e-3, scale=fit.sd[:, None])
        close(bl.loo(other, data).elpd, bl.loo(fit, rows).elpd, 1e-3)


def test_the_order_of_a_list_does_not_matter_and_noise_repeats(tmp_path, capsys):
    rows = panel()
    parts = [ROBUST, AR1, bl.StudentT(4, "~ t")]
    fit = bl.fit("y ~ x + (1 | g)", rows, noise=parts)
    close(bl.fit("y ~ x + (1 | g)", rows, noise=parts[::-1]).cov, fit.cov)
    rows.to_parquet(tmp_path / "rows.parquet")
    flags = [
        "--noise",
        "student-t(4)",
        "--noise",
        "ar1",
        "--time",
        "t",
        "--by",
        "g",
        "--spread",
        "~t",
        "--cluster",
        "g",
    ]
    assert main(["fit", "y ~ x + (1 | g)", str(tmp_path / "rows.parquet"), *flags]) == 0
    assert capsys.readouterr().out.split() == str(fit).split()


@pytest.mark.parametrize("seed", range(8))
def test_a_pair_of_close_times_does_not_take_over(seed):
    rng = np.random.default_rng(seed)
    rows = {"t": np.append(np.arange(59.0), 30.0001), "x": rng.normal(size=60)}
    fit = bl.fit("y ~ x", rows | {"y": rng.normal(size=60)}, noise=bl.AR1("t"))
    assert fit.sd[1] > 0.08  # least squares has about 0.13


def test_each_level_s_own_noise_is_the_exact_posterior_s():
    """With a known mean of 0 in all but an intercept, each level's b is one integral."""
    rng = np.random.default_rng(0)
    g = np.arange(30 * 6) // 6
    y = rng.normal(size=len(g)) * np.exp(0.6 * rng.normal(size=30))[g]
    fit = bl.fit("y ~ 1", {"y": y, "g": g}, noise=bl.Gaussian("~ (1 | g)"))
    grids = np.linspace(-0.4, 0.4, 31), np.linspace(-0.8, 0.8, 25), np.linspace(0.1, 1.4, 25)
    mean, log_sd, kappa = (axis.reshape(-1, 1, 1) for axis in np.meshgrid(*grids))
    z = np.linspace(-5, 5, 61)
    squares = np.bincount(g, y * y)[:, None] - 2 * mean * np.bincount(g, y)[:, None] + 6 * mean**2
    logs = -6 * (log_sd + kappa * z) - squares * np.exp(-2 * (log_sd + kappa * z)) / 2 - z * z / 2
    mass = special.softmax(special.logsumexp(logs, axis=2).sum(axis=1) - kappa.ravel() ** 2 / 2)
    found = np.vstack([[fit.coef[0], fit.sd[0]], fit.noise_table()[["mean", "sd"]]])
    for (centre, sd), values in zip(found, (mean, log_sd, kappa), strict=True):
        exact = mass @ values.ravel()
        exact_sd = np.sqrt(mass @ (values.ravel() - exact) ** 2)
        assert abs(centre - exact) < 0.1 * exact_sd
        close(sd, exact_sd, 0.07)
    own = np.sqrt(np.bincount(g, y * y) / 6)
    sds = fit.predictive({"g": [np.argmin(own), 99, np.argmax(own)]}).sd
    assert own.min() < sds[0] < sds[1] < sds[2]


def test_scales_that_trade_off_still_settle():
    """The correlation and the intercepts' sd lie on a ridge, along which plain steps swing."""
    noise = [bl.StudentT(4, "~ t"), AR1]
    fit = bl.fit("y ~ x + (1 | g)", panel(groups=900, times=10), noise=noise)
    assert abs(fit.coef[1] - 1) < 3 * fit.sd[1]


def test_holding_a_sure_noise_changes_nothing_that_shows(monkeypatch):
    rows, rng = panel(groups=900, times=10), np.random.default_rng(1)
    rows["y"] = rows.x + np.sin(rows.g) + rng.standard_t(4, 9000) * np.exp(0.1 * rows.t)
    options = {"noise": bl.StudentT(4, "~ t")}
    held = bl.fit("y ~ x + (1 | g)", rows, **options)
    monkeypatch.setattr(regions, "_SURE_SCALE", 0)
    whole = bl.fit("y ~ x + (1 | g)", rows, **options)
    assert [len(fit._joint.nodes.marginal.regions[0].held) for fit in (held, whole)] == [2, 0]
    assert np.abs((held.interval() - whole.interval()) / whole.sd[:, None]).max() < 0.02
    for name in "noise_table", "group_table":
        found, expected = (getattr(fit, name)() for fit in (held, whole))
        errors = (found - expected)[["lower", "upper"]].to_numpy() / expected[["sd"]].to_numpy()
        assert np.abs(errors).max() < 0.1


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_penalty_is_on_the_whitened_rows(l1_ratio):
    rows = panel().assign(w=1.0)
    fit = bl.lasso("y ~ x + z + (1 | g)", rows, noise=AR1, penalty=30, l1_ratio=l1_ratio)
    X = np.column_stack([np.ones(len(rows)), rows.x, rows.z])
    V = dense_covariance(fit, rows, 1) / fit.noise_sd**2
    residual = np.linalg.solve(V, rows.y - X @ fit.coef)
    pulls = X.T @ residual
    if l1_ratio:
        assert fit.coef[2] == 0
        assert abs(pulls[2]) < 30
        close(pulls[:2], [0, 30], 1e-6, scale=30)
    else:
        close(pulls, [0, *30 * fit.coef[1:]], 1e-6, scale=30)
    effect = (fit.group_table().iloc[0, 0] / fit.noise_sd) ** 2 * residual[rows.g == 0].sum()
    close(fit.predict(rows[:1]), X[:1] @ fit.coef + effect, 1e-6)
    path = bl.lasso_path("y ~ x + z + (1 | g)", rows, noise=AR1, penalties=[30], l1_ratio=l1_ratio)
    close(path.coefs[0], fit.coef, 1e-9)


def test_cross_validation_predicts_each_fold_with_its_groups_and_series(tmp_path):
    rows = panel().assign(w=1.0, fold=lambda d: (d.g + d.year) % 3)
    fit = bl.ridge("y ~ x + z + (1 | g)", rows, noise=AR1, folds="fold")
    X = np.column_stack([np.ones(len(rows)), rows.x, rows.z])
    V = dense_covariance(fit, rows, 1) / fit.noise_sd**2 + 1e4  # which frees the intercept
    total = 0
    for fold in range(3):
        out = (rows.fold == fold).to_numpy()
        inverse, slopes = np.linalg.inv(V[~out][:, ~out]), X[:, 1:]
        A = slopes[~out].T @ inverse @ slopes[~out] + fit.penalty * np.mean(~out) * np.eye(2)
        e = rows.y - slopes @ np.linalg.solve(A, slopes[~out].T @ inverse @ rows.y[~out])
        gain = V[out][:, ~out] @ inverse
        surprise = e[out] - gain @ e[~out]
        total += surprise @ np.linalg.solve(V[out][:, out] - gain @ V[~out][:, out], surprise)
    close(fit.cv.error.min(), total / len(rows), 1e-3)
    fit.save(tmp_path / "ridge.npz")
    assert str(bl.load(tmp_path / "ridge.npz")) == str(fit)


def test_a_mode_beside_groups_balances_its_priors():
    rows = panel().assign(w=1.0)
    prior = {"x": bl.Laplace(0.2, 0.05), "z": bl.Normal(0, 0.1)}
    fit = bl.map_estimate("y ~ x + z + (1 | g)", rows, prior=prior, noise=[1.5, AR1])
    X = np.column_stack([np.ones(len(rows)), rows.x, rows.z])
    pulls = X.T @ np.linalg.solve(dense_covariance(fit, rows, 1), rows.y - X @ fit.coef)
    close(pulls, [0, 20, 100 * fit.coef[2]], 1e-6, scale=20)


def test_mle_of_a_curve_is_near_the_posterior_and_of_heavy_tails_is_scipy_s(tmp_path):
    rng = np.random.default_rng(0)
    rows = {"x": rng.uniform(0, 6, 300), "z": rng.normal(size=300)}
    rows["y"] = np.sin(rows["x"]) + rows["z"] + 0.3 * rng.standard_t(3, 300)
    estimate, posterior = bl.mle("y ~ z + s(x)", rows), bl.fit("y ~ z + s(x)", rows)
    law = posterior.predictive(rows)
    close(estimate.predictive(rows).interval(), law.interval(), 0.05, scale=law.sd[:, None])
    assert "REML" in str(estimate)
    assert list(estimate.table().index) == list(posterior.table().index)
    estimate.save(tmp_path / "curve.npz")
    assert str(bl.load(tmp_path / "curve.npz")) == str(estimate)

    y = rows["y"] - np.sin(rows["x"]) - rows["z"]
    robust, (df, centre, scale) = bl.mle("y ~ 1", {"y": y}, noise=bl.StudentT()), stats.t.fit(y)
    close(robust.coef, [centre], 0.01, scale=robust.stderr)
    close([robust.noise_table().loc["df", "estimate"], robust.noise_sd], [df, scale], 2e-3)


@pytest.mark.parametrize(
    ("verb", "formula", "options", "words"),
    [
        (bl.fit, "x", {"noise": ROBUST, "prior": bl.Horseshoe()}, r"no Sandwich.*Shrink\(\)"),
        (bl.ridge, "x", {"noise": ROBUST}, "no Sandwich beside a penalty"),
        (bl.fit, "x + (1 | top)", {"noise": ROBUST}, r"cut across.*Sandwich\('top'\)"),
        (bl.fit, "x + (1 | g)", {"noise": bl.Sandwich()}, r"own cluster.*Sandwich\('g'\)"),
        (bl.fit, "x", {"noise": [AR1, bl.Sandwich("year")]}, "cut across the levels of 'g'"),
        (bl.fit, "x", {"noise": [bl.AR1(), ROBUST]}, "the one series"),
        (bl.fit, "x", {"noise": [1.0, bl.StudentT()]}, "both describe the noise's size"),
        (bl.fit, "x", {"noise": [AR1, bl.AR1()]}, "both give a correlation"),
        (bl.fit, "x", {"noise": [[AR1]]}, "or a list of those"),
        (bl.fit, "x", {"noise": bl.Gaussian("~ (1 + t | g)")}, "only for its intercept"),
        (bl.fit, "x + z", {"prior": {"x": bl.Horseshoe(), "z": bl.SpikeAndSlab()}}, "samplers"),
        (bl.lasso, "x", {"noise": 2.0}, "map_estimate"),
        (bl.mle, "x", {"noise": bl.HalfNormal(1)}, r"known noise sd.*use fit\(\)"),
        (bl.map_estimate, "x", {"prior": bl.Normal(0, 1)}, r"known noise sd.*use fit\(\)"),
        (bl.map_estimate, "x", {"prior": bl.Shrink(), "noise": 1}, r"Laplace.*use fit\(\)"),
    ],
)
def test_a_refusal_names_what_would_work(verb, formula, options, words):
    with refused(words):
        verb(f"y ~ {formula}", panel(), **options)


def test_update_is_offered_exactly_where_one_pass_is_enough():
    rows = panel()
    old, new = rows[rows.t < 6], rows[rows.t >= 6]
    whole = bl.fit("y ~ x + (1 | g)", rows, noise=AR1)
    close(bl.fit("y ~ x + (1 | g)", old, noise=AR1).update(new).coef, whole.coef, 1e-6)
    with refused("groups' own columns"):
        bl.fit("y ~ x + (1 | top)", old, noise=AR1).update(new)
    with refused("nugget=False"):
        bl.fit("y ~ x", old, noise=AR1).update(new.assign(t=new.t + new.w / 10))


@pytest.mark.parametrize("options", [{"noise": bl.StudentT()}, {"penalty": "cv"}])
def test_every_verb_names_an_empty_column(frame, options):
    with refused("missing value in 'b'"):
        (bl.fit if "noise" in options else bl.lasso)("y ~ a + b", frame.assign(b=None), **options)
