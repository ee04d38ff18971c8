"""The scales at their peak, and CR2 errors there."""

import numpy as np
from scipy import linalg, optimize

from exact_model.parts import indicators
from exact_model.sampling import Estimate
from exact_model.terms import Pooled


def peak(model):
    """The scales of greatest posterior density, of shape (1, size). The best of a few searches.

    Where every prior is relative to σ, maximising over log σ leaves the same function of the other
    scales as integrating over it does. Then σ² is the penalised sum of squares over n − flat.
    """

    def loss(point):
        return -model.log_density(point[None], model.products(point[None], None))[0]

    bounds = [(-8, 8)] * model.size
    searches = [
        optimize.minimize(loss, np.full(model.size, start), bounds=bounds, jac="3-point", tol=1e-12)
        for start in (-1.5, 0.0, 1.5)
    ]
    return min(searches, key=lambda search: search.fun).x[None]


def sandwich(model, clusters):
    """Name → `Estimate` of each reported coefficient, from A⁻¹(meat + P)A⁻¹ with the CR2 meat.

    The scales are at their peak. Pooled effects are counted as noise, so the rows are whitened by
    their covariance too. They must be nested in the clusters.
    """
    scales = peak(model)
    T = model.root(scales)[0, :-1, :-1]
    is_pooled = np.concatenate([np.full(t.width, isinstance(t, Pooled)) for t in model.terms])
    noise_scales = scales[:, model.scales_of[model.noise]]
    rows = model.noise.whitened(model.rows, noise_scales, None)[0][0] / model.sigma(scales)
    columns = rows[:, :-1] @ T
    Z = columns[:, is_pooled]
    lower = np.linalg.cholesky(np.eye(len(rows)) + Z @ Z.T)
    X = linalg.solve_triangular(lower, columns[:, ~is_pooled], lower=True)
    y = linalg.solve_triangular(lower, rows[:, -1], lower=True)

    P = np.diag(model.is_proper[~is_pooled].astype(float))
    bread = np.linalg.inv(X.T @ X + P)
    u = bread @ X.T @ y
    residuals = y - X @ u
    meat = np.zeros(P.shape)
    for is_in in indicators(clusters).T.astype(bool):
        values, vectors = np.linalg.eigh(np.eye(is_in.sum()) - X[is_in] @ bread @ X[is_in].T)
        # An absorbed level fits its cluster exactly in one direction, which is left out.
        is_kept = values > 1e-9
        adjustment = (vectors[:, is_kept] / np.sqrt(values[is_kept])) @ vectors[:, is_kept].T
        score = X[is_in].T @ adjustment @ residuals[is_in]
        meat += np.outer(score, score)

    reported = T[: len(model.names), ~is_pooled]
    means = reported @ u
    sds = np.sqrt(np.diag(reported @ bread @ (meat + P) @ bread @ reported.T))
    return dict(zip(model.names, map(Estimate, means.tolist(), sds.tolist()), strict=True))
