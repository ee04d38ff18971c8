"""Each file that docs/architecture.md shows is enough, beside every kind of term and prior."""

import re
import sys
from functools import cache
from types import ModuleType, SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, optimize, stats

import bayeslin as bl
from bayeslin._base.settings import Setting
from support import ROOT, close

FILE = re.compile(r"^```py\n# (\w+)/(\w+)\.py\n(.*?)^```", re.M | re.S)
TERMS = {
    "plain": "",
    "curve": "+ s(t)",
    "intercepts": "+ (1 | g)",
    "slopes": "+ (1 + w || g)",
    "absorbed": "| g",
}
PRIORS = {"flat": bl.Flat(), "shrink": bl.Shrink(), "horseshoe": bl.Horseshoe()}
N, N_GROUPS, SERIES_LENGTH = 300, 10, 5

every_term = pytest.mark.parametrize("term", TERMS)
every_prior = pytest.mark.parametrize("prior", PRIORS)


@pytest.fixture(scope="module")
def page():
    """The page's classes, as if its files were in the package. No other test sees them."""
    found = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Setting, "_kinds", dict(Setting._kinds))
        for folder, name, code in FILE.findall((ROOT / "docs/architecture.md").read_text("utf-8")):
            module = ModuleType(f"bayeslin.{folder}.{name}")
            patch.setitem(sys.modules, module.__name__, module)
            exec(code, vars(module))
            found[name.title()] = getattr(module, name.title())
        yield SimpleNamespace(**found)


@cache
def case(term, noise):
    """Rows; their flat columns, with x and z first; and the columns of each pooled effect.

    A slope of 10 is so clear that a learnt prior barely moves it.
    """
    rng = np.random.default_rng(0)
    g, series = np.arange(N) // (N // N_GROUPS), np.arange(N) // SERIES_LENGTH
    x, w, t = rng.normal(size=(3, N))
    z = rng.normal(size=N)[series]  # a correlation makes its slope less sure, and x's surer
    levels, ones = np.eye(N_GROUPS)[g], np.ones((N, 1))
    flat = {"curve": np.vander(t, 3), "absorbed": levels}.get(term, ones)
    pooled = {"intercepts": [levels], "slopes": [levels, levels * w[:, None]]}.get(term, [])
    y = (0.25 if noise == "normal" else 10) * x - 10 * z
    y += flat @ rng.normal(size=flat.shape[1])
    y += sum(Z @ rng.normal(0, 2, N_GROUPS) for Z in pooled)
    if noise == "logistic":
        y += rng.logistic(size=N)
        y[np.argsort(x)[-4:]] += 15  # least squares would follow these
    else:
        y += rng.normal(size=N) + (noise == "exchangeable") * rng.normal(size=N)[series]
    rows = pd.DataFrame({"y": y, "x": x, "z": z, "w": w, "t": t, "g": g, "series": series})
    return rows, np.column_stack([x, z, flat]), pooled


@cache
def dense_gls(term, noise):
    """The slopes and their covariance, at the peak of the restricted likelihood."""
    rows, X, pooled = case(term, noise)
    parts = [np.eye(N), *(Z @ Z.T for Z in pooled)]
    if noise == "exchangeable":
        parts.append(np.equal.outer(rows.series.to_numpy(), rows.series.to_numpy()))

    def solved(log_variances):
        root = np.linalg.cholesky(np.tensordot(np.exp(log_variances), parts, 1))
        white = linalg.solve_triangular(root, np.column_stack([X, rows.y]), lower=True)
        coef, (squares,), *_ = np.linalg.lstsq(white[:, :-1], white[:, -1], rcond=None)
        precision = white[:, :-1].T @ white[:, :-1]
        deviance = squares + 2 * np.log(root.diagonal()).sum() + np.linalg.slogdet(precision)[1]
        return deviance, coef[:2], np.linalg.inv(precision)[:2, :2]

    best = optimize.minimize(lambda v: solved(v)[0], np.zeros(len(parts)), tol=1e-3)
    return solved(best.x)[1:]


@cache
def logistic_optimum(term):
    """The slopes, their covariance and the noise's scale. Pooled effects have their true sd."""
    rows, flat, pooled = case(term, "logistic")
    X, y = np.hstack([flat, *pooled]), rows.y.to_numpy()
    penalty = (np.arange(X.shape[1]) >= flat.shape[1]) / 2**2

    def loss(point):
        coef, scale = point[:-1], np.exp(point[-1])
        t = (y - X @ coef) / scale
        value = N * point[-1] - stats.logistic.logpdf(t).sum() + penalty @ coef**2 / 2
        pull = np.tanh(t / 2)
        return value, np.append(penalty * coef - X.T @ pull / scale, N - pull @ t)

    best = optimize.minimize(loss, np.zeros(X.shape[1] + 1), jac=True).x
    scale = np.exp(best[-1])
    curvature = 2 * stats.logistic.pdf((y - X @ best[:-1]) / scale) / scale**2
    cov = np.linalg.inv(X.T * curvature @ X + np.diag(penalty))
    return best[:2], cov[:2, :2], scale


def slopes(fit, values):
    return values[[fit.names.index("x"), fit.names.index("z")]]


def check_fit(term, rows, coef, cov, path, **options):
    fit = bl.fit(f"y ~ x + z {TERMS[term]}", rows, draws=500, chains=2, **options)
    sd = np.sqrt(cov.diagonal())
    close((slopes(fit, fit.coef) - coef) / sd, [0, 0], 0.25, scale=1)
    close(slopes(fit, fit.sd), sd, 0.1)
    fit.save(path / "fit.npz")
    loaded = bl.load(path / "fit.npz")
    assert str(loaded) == str(fit)
    close(loaded.predictive(rows[:3]).interval(), fit.predictive(rows[:3]).interval())


@every_term
@every_prior
def test_the_likelihood(page, term, prior, tmp_path):
    coef, cov, _ = logistic_optimum(term)
    rows = case(term, "logistic")[0]
    check_fit(term, rows, coef, cov, tmp_path, prior=PRIORS[prior], noise=page.Logistic())


@every_term
@every_prior
def test_the_correlation(page, term, prior, tmp_path):
    rows, noise = case(term, "exchangeable")[0], page.Exchangeable(by="series")
    coef, cov = dense_gls(term, "exchangeable")
    check_fit(term, rows, coef, cov, tmp_path, prior=PRIORS[prior], noise=noise)


@every_term
@pytest.mark.parametrize("other", PRIORS)
def test_the_prior(page, term, other, tmp_path):
    """It pulls x's slope by about an sd, and stands beside each other prior on z's."""
    coef, cov = dense_gls(term, "normal")
    precision = np.linalg.inv(cov)
    cov = np.linalg.inv(precision + np.diag([(1.96 / 0.2) ** 2, 0]))
    prior = {"x": page.Within(0.2), "z": PRIORS[other]}
    check_fit(term, case(term, "normal")[0], cov @ precision @ coef, cov, tmp_path, prior=prior)


def test_maximum_likelihood_is_scipys_optimum(page):
    coef, _, scale = logistic_optimum("plain")
    estimate = bl.mle("y ~ x + z", case("plain", "logistic")[0], noise=page.Logistic())
    close(estimate.coef[1:], coef, 1e-4)
    close(estimate.noise_sd, scale, 1e-3)


@pytest.mark.parametrize("term", [term for term in TERMS if term != "curve"])
def test_reml_is_the_dense_peak(page, term):
    rows, noise = case(term, "exchangeable")[0], page.Exchangeable(by="series")
    estimate = bl.mle(f"y ~ x + z {TERMS[term]}", rows, noise=noise, reml=True)
    coef, cov = dense_gls(term, "exchangeable")
    close(slopes(estimate, estimate.coef), coef, 1e-4)
    close(slopes(estimate, estimate.stderr), np.sqrt(cov.diagonal()), 1e-3)
