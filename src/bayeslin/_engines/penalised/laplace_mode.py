"""The posterior's mode where some priors are `Laplace`, and the rest `Flat` or `Normal`.

For given Laplace coefficients the others have a closed form. Taking them out leaves a lasso.
"""

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.penalised.lasso import Lasso
from bayeslin._engines.penalised.problem import hat_trace
from bayeslin._linalg.elimination import eliminate, without_ridge
from bayeslin._linalg.gaussian import GaussianPrior, joined
from bayeslin._linalg.system import Coordinates, System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments, column_squares


def laplace_mode(
    moments: Moments, priors: PriorBlocks, noise_sd: float
) -> tuple[Coordinates, Array, float]:
    """The mode θ, its coordinates, and the effective number of coefficients."""
    laplace = joined([part for _, part in priors.stated("laplace")])
    assert laplace is not None
    columns = laplace.columns
    mean = laplace.mean
    scale = laplace.root
    normal = priors.gaussian or GaussianPrior.on_nothing()
    proper = np.append(columns, normal.columns)
    d = len(columns)
    flat = eliminate(System.of(moments, priors.intercept, priors.has_flat_intercept), proper)

    # Measure from the priors' means. The Normal coefficients, as mean + root·v/σ, cost ½‖v‖².
    theta = np.zeros(priors.k)
    theta[proper] = np.append(mean, normal.mean)
    is_seen = np.sqrt(column_squares(flat.rest[:, :-1])) > flat.tolerance()[:-1]
    seen = flat.rest[:, :-1] * is_seen
    A = seen[:, :d]
    z = flat.rest[:, -1] - seen @ theta[proper]
    B = normal.times_root(seen[:, d:]) / noise_sd
    rest, regression = without_ridge(B, np.column_stack([A, z]))

    lasso = Lasso(rest[:, :-1], rest[:, -1], np.sqrt(column_squares(rest[:, :-1])), 1 / scale)
    shift = lasso.path(np.array([noise_sd**2]))[0]
    v = regression @ np.append(-shift, 1)
    theta[columns] += shift
    theta[normal.columns] += normal.times_root(v, transposed=True) / noise_sd
    theta[flat.kept] = flat.regression @ np.append(-theta[proper], 1)

    free = np.linalg.qr(A[:, shift != 0])[0]
    effective = len(flat.kept) + free.shape[1] + hat_trace(B - free @ (free.T @ B))
    return flat.coordinates, theta, effective
