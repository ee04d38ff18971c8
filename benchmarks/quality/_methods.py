"""Each method: training rows and new X → mean, 95% interval and log density at the new rows."""

import numpy as np
from scipy import stats
from sklearn.linear_model import ARDRegression, BayesianRidge, RidgeCV
from sklearn.preprocessing import StandardScaler

from bayeslin.sklearn import BayesianRegressor


def _answers(law):
    return law.mean(), np.column_stack(law.interval(0.95)), law.logpdf


def _scaled(method):
    def on_unit_columns(X, y, new):
        scaler = StandardScaler().fit(X)
        return method(scaler.transform(X), y, scaler.transform(new))

    return on_unit_columns


def bayeslin(X, y, new):
    law = BayesianRegressor().fit(X, y).predictive(new)
    return law.mean, law.interval(0.95), law.logpdf


def bayesian_ridge(X, y, new):
    return _answers(stats.norm(*BayesianRidge().fit(X, y).predict(new, return_std=True)))


def ard(X, y, new):
    return _answers(stats.norm(*ARDRegression().fit(X, y).predict(new, return_std=True)))


def ridge_cv(X, y, new):
    """RidgeCV has no error bars, so it gets a normal law with its leave-one-out error."""
    model = RidgeCV(np.logspace(-3, 4, 50)).fit(X, y)
    return _answers(stats.norm(model.predict(new), np.sqrt(-model.best_score_)))


def ols(X, y, new):
    """The classical Student-t law; of least norm where columns are dependent."""
    A, new = (np.column_stack([np.ones(len(rows)), rows]) for rows in (X, new))
    U, s, Vt = np.linalg.svd(A, full_matrices=False)
    live = s > 1e-10 * s[0]
    U, loadings, df = U[:, live], new @ Vt[live].T / s[live], len(y) - live.sum()
    variance = np.sum((y - U @ (U.T @ y)) ** 2) / df * (1 + np.sum(loadings**2, axis=1))
    return _answers(stats.t(df, loadings @ (U.T @ y), np.sqrt(variance)))


OURS = "bayeslin"
METHODS = {
    OURS: bayeslin,
    "BayesianRidge": bayesian_ridge,
    "BayesianRidge, scaled": _scaled(bayesian_ridge),
    "ARDRegression, scaled": _scaled(ard),
    "RidgeCV, scaled": _scaled(ridge_cv),
    "OLS": _scaled(ols),
}
