"""The one decomposition behind every Gaussian prior: the data, in the prior's own units."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from bayeslin._base.reuse import reused
from bayeslin._base.values import Array
from bayeslin._linalg.elimination import Elimination
from bayeslin._linalg.gaussian import GaussianPrior

# An eigendecomposition squares the condition number, so it is trusted only this far;
# and less far for small problems, where the careful way is cheap.
_LEAST_RATIO = 1e-5


@dataclass(frozen=True, eq=False)
class Spectrum:
    """With w = mean + root·u and v = Vᵀu, the residual sum of squares is rss + ‖b − s·v‖².

    Every s is positive, and rss is exactly 0 for an exact fit.
    """

    s: Array
    b: Array
    V: Array
    rss: float


def decompose(flat: Elimination, prior: GaussianPrior | None) -> Spectrum:
    A, z = flat.rest[:, :-1], flat.rest[:, -1]
    rank = min(*A.shape, flat.max_rank)
    s = np.zeros(0)
    b = np.zeros(0)
    V = np.zeros((A.shape[1], 0))
    combination = np.full(A.shape[1] + 1, -1.0)  # the one that leaves the residual
    if prior is not None:
        z = z - A @ prior.mean
        if rank > 0:
            tolerance = flat.tolerance()[:-1]
            given = A, tolerance, prior, rank
            U, s, V = reused(
                "spectrum",
                lambda: _by_eigenvalues(*given) or _carefully(*given),
                *(A, tolerance, prior.root, rank),
            )
            b = np.zeros(len(s))
            for _ in range(2):
                part = z @ U
                z = z - U @ part
                b = b + part
        combination[:-1] = prior.mean + prior.times_root(V @ (b / s), transposed=True)
    rss = float(z @ z)
    is_exact = len(s) >= flat.max_rank or rss <= flat.tolerance(combination) ** 2
    return Spectrum(s, b, V, 0.0 if is_exact else rss)


def _by_eigenvalues(
    A: Array, tolerance: Array, prior: GaussianPrior, rank: int
) -> tuple[Array, Array, Array] | None:
    """Several times quicker than an SVD, where the columns are well conditioned."""
    scaled = prior.times_root(A)
    is_tall = A.shape[0] >= A.shape[1]
    tall = scaled if is_tall else scaled.T
    values, right = np.linalg.eigh(tall.T @ tall)
    values = values[-rank:]
    right = right[:, -rank:]
    least_ratio = _LEAST_RATIO if rank > 64 else 1e-3
    if values[0] <= max(least_ratio * values[-1], np.sum((tolerance * prior.sd) ** 2)):
        return None
    s = np.sqrt(values)
    left = tall @ (right / s)
    return (left, s, right) if is_tall else (right, s, left)


def _carefully(
    A: Array, tolerance: Array, prior: GaussianPrior, rank: int
) -> tuple[Array, Array, Array]:
    """The rank is decided in units of the tolerance, before the prior's units come in."""
    Q, R, order = linalg.qr(A / tolerance, mode="economic", pivoting=True, check_finite=False)
    rank = min(rank, int(np.sum(np.abs(R.diagonal()) > 1)))
    scaled = prior.times_root(R[:rank, np.argsort(order)] * tolerance)
    V, s, Ut = np.linalg.svd(scaled.T, full_matrices=False)
    U = Ut.T
    if rank and s[-1] < _LEAST_RATIO * s[0]:
        # Jacobi rotations keep small singular values accurate beside columns in far larger units.
        s, V, U, work, _, _ = linalg.lapack.dgejsv(scaled.T, joba=2, jobr=0, jobp=0)
        s = s * (work[0] / work[1])
    return Q[:, :rank] @ U, s, V
