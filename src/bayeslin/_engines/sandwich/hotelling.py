"""The degrees of freedom of HC2 for q contrasts at once: Pustejovsky and Tipton's (2018) HTZ.

Scale the contrasts so that their estimated covariance D has mean I. It is taken for a Wishart
matrix of the same total variance, so η = q(q + 1)/Σ Var(Dₛₜ). With b and d as in `satterthwaite`,
that sum is Σ tr(Γ²) + (tr Γ)² over pairs of clusters, where the q × q matrix Γ is d for a cluster
with itself, and bᵍᵀbʰ otherwise.
"""

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.sandwich.satterthwaite import MANY_COLUMNS, Satterthwaite

_LOOSE = 1e-3  # what the bound may add to 1/η
_MOST_WORK = 2e10  # multiplications, beyond which the pairs of clusters are not summed one by one


def wishart_df(summary: Satterthwaite, c: Array) -> float:
    """For orthonormal contrasts, (q, columns), of which the residuals bear on every mix."""
    q = len(c)
    p = len(summary.seen)
    kept = summary.kept
    c = np.pad(c, ((0, 0), (0, p - c.shape[1])))
    seen, turn = np.linalg.eigh(c @ summary.seen @ c.T)
    c = (turn / np.sqrt(seen)).T @ c
    loads = kept.loads(c)
    of_kept = kept.copies @ ((loads**2).sum(axis=2) * kept.values / kept.slack).sum(axis=1)
    rest = max(np.trace(c @ summary.bound @ c.T) - of_kept, 0)  # Σ ‖b‖² of the other clusters
    is_dear = q * q * (len(kept.copies) + 1) * p * p > _MOST_WORK
    if p > MANY_COLUMNS and (q == 1 or is_dear or rest > _LOOSE * q):
        return _from_single_contrasts(summary, c, loads)
    b = kept.along(c)[1]
    heavy, light = b[:, kept.is_heavy], b[:, ~kept.is_heavy]
    n_heavy, n_light = kept.copies[kept.is_heavy], kept.copies[~kept.is_heavy]
    total = _own(loads) @ kept.copies - _own(light.transpose(1, 2, 0)) @ n_light
    tensors = summary.tensors.reshape(2, p, p, p, p) if summary.fourth.size else None
    if tensors is None:  # the clusters that are not kept enter by a bound
        total += (q + 1) * rest
    else:
        P = c.T @ c
        total += np.einsum("ikjl,ij,kl", tensors[0], P, P)
        total += np.einsum("ikjl,ik,jl", tensors[0], P, P)
    # A heavy cluster's b may be huge, so its pair with itself is never added and taken away.
    n_pairs = kept[kept.is_heavy].pairs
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


def _from_single_contrasts(summary: Satterthwaite, c: Array, loads: Array) -> float:
    """The pairs of clusters are taken to add as large a share as they do for each contrast."""
    q = len(c)
    copies = summary.kept.copies
    inverse_df = float(np.mean(1 / summary(c)))
    of_kept = float(np.mean(copies @ (loads**2).sum(axis=1) ** 2))
    if of_kept < inverse_df / 4:  # the kept clusters say little, so D is taken for a Wishart's
        return 1 / inverse_df
    return float(q * (q + 1) / (_own(loads) @ copies * inverse_df / of_kept))


def _own(roots: Array) -> Array:
    """tr(Γ²) + (tr Γ)², for each cluster's Γ = rootᵀ·root."""
    if roots.shape[1] < roots.shape[2]:  # root·rootᵀ has the same traces, and is smaller
        roots = roots.transpose(0, 2, 1)
    gram = roots.transpose(0, 2, 1) @ roots
    return np.asarray((gram**2).sum(axis=(1, 2)) + np.trace(gram, axis1=1, axis2=2) ** 2)
