"""The degrees of freedom of HC2 for q contrasts at once: Pustejovsky and Tipton's (2018) HTZ.

Scale the contrasts so that their estimated covariance D has mean I. It is taken for a Wishart
matrix of the same total variance, so η = q(q + 1)/Σ Var(Dₛₜ). With b and d as in `satterthwaite`,
that sum is Σ tr(Γ²) + (tr Γ)² over pairs of clusters, where the q × q matrix Γ is d for a cluster
with itself, and bᵍᵀbʰ otherwise.
"""

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.sandwich.satterthwaite import Satterthwaite

_UNSEEN = 1e-9


def wishart_df(summary: Satterthwaite, c: Array) -> float:
    """For orthonormal contrasts, (q, columns). NaN if no residual bears on some mix of them."""
    q, p, kept = len(c), len(summary.seen), summary.kept
    c = np.pad(c, ((0, 0), (0, p - c.shape[1])))
    seen, turn = np.linalg.eigh(c @ summary.seen @ c.T)
    if seen[0] < _UNSEEN:
        return np.nan
    c = (turn / np.sqrt(seen)).T @ c
    b, loads = kept.along(c)[1], kept.rows @ c.T
    heavy, light = b[:, kept.is_heavy], b[:, ~kept.is_heavy]
    n_heavy, n_light = kept.copies[kept.is_heavy], kept.copies[~kept.is_heavy]
    total = _own(loads) @ kept.copies - _own(light.transpose(1, 2, 0)) @ n_light
    tensors = summary.tensors.reshape(2, p, p, p, p) if summary.fourth.size else None
    if tensors is None:  # the clusters that are not kept enter by a bound
        rest = np.trace(c @ summary.bound @ c.T) - (b**2).sum(axis=(0, 2)) @ kept.copies
        total += (q + 1) * max(rest, 0)
    else:
        P = c.T @ c
        total += np.einsum("ikjl,ij,kl", tensors[0], P, P)
        total += np.einsum("ikjl,ik,jl", tensors[0], P, P)
    # A heavy cluster's b may be huge, so its pair with itself is never added and taken away.
    n_pairs = np.maximum(np.outer(n_heavy, n_heavy) - np.diag(n_heavy), 0)
    total += np.sum(np.einsum("sgp,shp->gh", heavy, heavy) ** 2 * n_pairs)
    for s in range(q):
        between = heavy[s] @ heavy.transpose(0, 2, 1)
        outer = light[s].T * n_light @ light
        if tensors is not None:
            outer += np.einsum("ijkl,k,tl->tij", tensors[1], c[s], c)
        total += np.sum(between * between.transpose(0, 2, 1) * n_pairs)
        total += np.sum(
            (outer + 2 * heavy[s].T * n_heavy @ heavy) * (outer + outer.transpose(0, 2, 1))
        )
    return float(q * (q + 1) / total)


def _own(roots: Array) -> Array:
    """tr(Γ²) + (tr Γ)², for each cluster's Γ = rootᵀ·root."""
    gram = roots.transpose(0, 2, 1) @ roots
    return np.asarray((gram**2).sum(axis=(1, 2)) + np.trace(gram, axis1=1, axis2=2) ** 2)
