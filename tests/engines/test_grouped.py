"""Group effects against the dense model, and its brute-force integration."""

import contextlib
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import bayeslin as bl
from support import close, figures, grouped, omits_slopes, refused, with_ones


def indicators(labels):
    return pd.get_dummies(labels).to_numpy(float)


def brute_force(X, y, parts, rows, weights, noise=None, step=0.18):
    """Over a grid of log scales, for y ~ N(Xw, σ²(1/weights + Σ τ²·ZZᵀ)) with w flat.

    Each τ is half-Cauchy. `rows` are combinations of w and of every part's effects. Returns their
    means, sds and 95% intervals; the means of σ and of each στ; and the log evidence.
    """
    A, (n, p) = np.hstack([X, *parts]), X.shape
    tau = np.exp(list(itertools.product(np.arange(-13, 6, step), repeat=len(parts))))
    proper = np.repeat(tau**-2, [Z.shape[1] for Z in parts], axis=1)
    precision = np.pad(proper, [(0, 0), (p, 0)])
    matrices = A.T * weights @ A + precision[:, None] * np.eye(A.shape[1])
    solved = np.linalg.solve(matrices, np.column_stack([A.T * weights @ y, rows.T]))
    coef, variances = solved[..., 0], np.sum(rows.T * solved[..., 1:], axis=1)
    squares = (y - coef @ A.T) ** 2 @ weights + np.sum(precision * coef**2, axis=1)
    logs = (np.log(proper).sum(axis=1) + np.log(weights).sum() - np.linalg.slogdet(matrices)[1]) / 2
    logs += np.log(step * 2 / np.pi * tau / (1 + tau**2)).sum(axis=1)
    if noise:
        logs += -squares / (2 * noise**2) - (n - p) / 2 * np.log(2 * np.pi * noise**2)
    else:
        logs += special.gammaln((n - p) / 2) - np.log(2) - (n - p) / 2 * np.log(np.pi * squares)
    sigma = noise or np.sqrt(squares / (n - p))[:, None]
    means, scales = coef @ rows.T, sigma * np.sqrt(variances)
    sds = sigma * with_ones(tau)
    w, law = special.softmax(logs), stats.norm() if noise else stats.t(n - p)
    mean = w @ means
    sd = np.sqrt(w @ (scales**2 * law.var() + (means - mean) ** 2))
    ends = [
        [
            optimize.brentq(
                lambda v, i=i, q=q: w @ law.cdf((v - means[:, i]) / scales[:, i]) - q,
                mean[i],
                mean[i] + 7 * np.sign(q - 0.5) * sd[i],
            )
            for q in (0.025, 0.975)
        ]
        for i in range(len(rows))
    ]
    stretch = 1 if noise else np.sqrt((n - p) / 2) / special.poch((n - p - 1) / 2, 0.5)
    return np.column_stack([mean, sd, ends]), w @ sds * stretch, special.logsumexp(logs)


@pytest.mark.parametrize("noise", [None, 0.8])
@pytest.mark.parametrize(
    "terms",
    ["(1 | g)", "(0 + x | g)", "(1 | g) + (1 | h)", "(1 | top/g)", "(1 + x || g)", "Shrink"],
)
@omits_slopes
def test_the_posterior_is_the_dense_models(terms, noise):
    data = grouped(70)
    w, x = data.w.to_numpy(), data[["x"]].to_numpy()
    unit, sd = w.mean() ** -0.5, np.sqrt(np.cov(data.x, aweights=w, ddof=0))
    g, h, top = (indicators(data[name]) * unit for name in ("g", "h", "top"))
    X, parts = (
        with_ones(x),
        {
            "(1 | g)": [g],
            "(0 + x | g)": [g * x / sd],
            "(1 | g) + (1 | h)": [g, h],
            "(1 | top/g)": [top, g],
            "(1 + x || g)": [g, g * x / sd],
            "Shrink": [x * unit / sd, g],
        }[terms],
    )
    formula, options = f"y ~ x + {terms}", {"noise": noise, "weights": "w"}
    A = np.hstack([X, *parts])
    rows = np.vstack([np.eye(A.shape[1])[:2], A[:3]])
    if terms == "Shrink":
        formula, options["prior"], X = "y ~ x + (1 | g)", bl.Shrink(), X[:, :1]
        rows = np.delete(rows, 1, axis=1)
        rows[1, 1] = unit / sd
    expected, sds, evidence = brute_force(X, data.y.to_numpy(), parts, rows, w, noise)

    fit = bl.fit(formula, data, **options)
    found = np.vstack([fit.table().iloc[:, :4], figures(fit.predictive(data[:3], False))])
    assert np.abs((found - expected) / expected[:, 1:2]).max() < 1e-3
    close(fit.noise_sd, sds[0], 1e-5)
    natural = sds[1:] * [unit / sd if Z.min() < 0 else unit for Z in parts]
    close(fit.group_table()["mean"], natural[terms == "Shrink" :], 1e-3)
    assert fit.log_evidence == (pytest.approx(evidence, abs=1e-4) if terms == "Shrink" else None)


def test_eight_schools():
    data = {"y": [28, 8, -3, 7, -1, 1, 18, 12], "school": list("ABCDEFGH")}
    se = np.array([15, 10, 16, 11, 9, 11, 10, 18])
    prior = {"Intercept": bl.Normal(0, 5), "sd(Intercept | school)": bl.HalfCauchy(5)}
    fit = bl.fit("y ~ 1 + (1 | school)", data, prior=prior, noise=1, weights=se**-2.0)
    tau = fit.group_table().loc["sd(Intercept | school)"]
    assert [*fit.coef, *fit.sd, tau["mean"]] == pytest.approx([4.397, 3.318, 3.598], abs=5e-4)

    grid = (np.arange(40_000) + 0.5) / 200
    covariances = 25 + np.eye(8) * (se**2 + grid[:, None, None] ** 2)
    logs = (
        -(np.linalg.slogdet(covariances)[1] + np.linalg.inv(covariances) @ data["y"] @ data["y"])
        / 2
    )
    logs += stats.halfcauchy.logpdf(grid, scale=5) - 4 * np.log(2 * np.pi) - np.log(200)
    ends = np.interp([0.5, 0.025, 0.975], np.cumsum(special.softmax(logs)), grid + 1 / 400)
    close(tau[["median", "lower", "upper"]], ends, 1e-3)
    assert fit.log_evidence == pytest.approx(special.logsumexp(logs), abs=1e-5)


@pytest.mark.parametrize("noise", [None, bl.HalfNormal(1)], ids=str)
def test_priors_in_natural_units_with_the_noise_unknown(noise):
    data = grouped(50)
    prior = {
        "Intercept": bl.Normal(0, 3),
        "x": bl.Normal(1, 0.2),
        "sd(Intercept | g)": bl.HalfNormal(0.5),
    }
    fit = bl.fit("y ~ x + (1 | g)", data, prior=prior, noise=noise)
    X, Z, r = with_ones(data[["x"]]), indicators(data.g), (data.y - data.x).to_numpy()
    sigma, tau = (
        grid.ravel() for grid in np.meshgrid(np.arange(1, 5, 0.04), np.arange(0.01, 3, 0.02))
    )
    S = np.diag([9, 0.04])
    V = X @ S @ X.T + sigma[:, None, None] ** 2 * np.eye(50) + tau[:, None, None] ** 2 * (Z @ Z.T)
    solved = np.linalg.solve(V, r[:, None])[..., 0]
    logs = -(np.linalg.slogdet(V)[1] + solved @ r) / 2 + stats.halfnorm.logpdf(tau, scale=0.5)
    logs += stats.halfnorm.logpdf(sigma) if noise else -np.log(sigma)
    w = special.softmax(logs)
    close(fit.coef, w @ solved @ X @ S + [0, 1], 1e-5)
    close([fit.noise_sd, *fit.group_table()["mean"]], [w @ sigma, w @ tau], 1e-4)
    evidence = special.logsumexp(logs) - 25 * np.log(2 * np.pi) + np.log(0.04 * 0.02)
    assert fit.log_evidence == pytest.approx(evidence, abs=1e-4)


@pytest.mark.parametrize(
    "terms",
    ["(1 + x | g) + (1 + z | top) + (1 + x | h) + (1 | kind)", "(1 | top/g/kind) + (0 + kind | h)"],
)
@omits_slopes
def test_nested_and_crossed_slopes_at_the_peak_are_the_dense_models(terms):
    """Generalised least squares with the covariances that were estimated."""
    data = grouped(400)
    fit = bl.mle(f"y ~ x + {terms}", data, reml=True, weights="w")
    scales, parts = fit.group_table()["estimate"].fillna(0), []
    columns = data.assign(Intercept=1.0, **{f"kind[{v}]": 1.0 * (data.kind == v) for v in "abc"})
    for grouping in dict.fromkeys(name.split(" | ")[1][:-1] for name in scales.index):
        effects = fit.group_effects(grouping)
        names = list(dict.fromkeys(effects["term"]))
        correlation = np.eye(len(names))
        for (i, a), (j, b) in itertools.combinations(enumerate(names), 2):
            correlation[i, j] = correlation[j, i] = scales[f"cor({a}, {b} | {grouping})"]
        sds = np.array([scales[f"sd({name} | {grouping})"] for name in names])
        labels = data[grouping.split(":")].astype(str).agg(":".join, axis=1)
        pairs = zip(effects["level"], effects["term"], strict=True)
        Z = np.column_stack([(labels == level) * columns[term] for level, term in pairs])
        G = np.kron(np.eye(len(effects) // len(names)), correlation * np.outer(sds, sds))
        parts.append((effects, Z, G))
    X, V = (
        with_ones(data[["x"]]),
        np.diag(fit.noise_sd**2 / data.w) + sum(Z @ G @ Z.T for _, Z, G in parts),
    )
    precision = np.linalg.inv(V)
    cov = np.linalg.inv(X.T @ precision @ X)
    close(fit.coef, cov @ X.T @ precision @ data.y, 1e-8)
    close(fit.stderr, np.sqrt(cov.diagonal()), 1e-8)
    P = precision - precision @ X @ cov @ X.T @ precision
    for effects, Z, G in parts:
        close(effects["mean"], G @ Z.T @ P @ data.y, 1e-7)
        close(effects["sd"] ** 2, np.diag(G - G @ Z.T @ P @ Z @ G), 1e-7)
        # At the peak of the restricted likelihood, scaling any covariance gains nothing.
        share = Z @ G @ Z.T
        assert data.y @ P @ share @ P @ data.y == pytest.approx(np.sum(P * share), abs=1e-3)


@pytest.mark.parametrize("noise_sd", [1e-4, 1e-5, 1e-6, 1e-8])
@pytest.mark.parametrize("seed", range(3))
def test_crossed_effects_far_above_the_noise_are_right_or_refused(seed, noise_sd):
    data = grouped(100, seed)

    def sds(verb, sd):
        rows = data.assign(y=data.x + np.sin(data.g) + np.cos(2 * data.h) + sd * data.z)
        return verb("y ~ x + (1 | g) + (1 | h)", rows).group_table().iloc[:, 0]

    if noise_sd > 1e-5:
        for verb in bl.fit, bl.mle:
            close(sds(verb, noise_sd), sds(verb, 1e-2), 0.02)
    elif noise_sd < 1e-6:
        with refused("absorb"):
            sds(bl.fit, noise_sd)
    else:
        with contextlib.suppress(bl.BayeslinError):
            close(sds(bl.mle, noise_sd), sds(bl.mle, 1e-2), 0.05)
