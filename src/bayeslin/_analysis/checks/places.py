"""Do nearby rows err together? Moran's correlation between each place and its nearest few."""

import numpy as np
from scipy import special

from bayeslin._base.values import Array

_NEIGHBOURS = 5
_LEAST_PLACES = 20


def neighbours_correlation(places: Array, z: Array) -> tuple[float, float]:
    """The correlation, and its p-value. Rows at one place count once."""
    from scipy.spatial import KDTree

    is_known = ~np.isnan(places.sum(axis=1) + z)
    places, codes, counts = np.unique(
        places[is_known], axis=0, return_inverse=True, return_counts=True
    )
    if len(places) < _LEAST_PLACES or not places.std(axis=0).all():
        return 0.0, 1.0
    errors = np.bincount(codes.ravel(), z[is_known]) / np.sqrt(counts)
    errors -= errors.mean()
    places /= places.std(axis=0)
    nearest = KDTree(places).query(places, _NEIGHBOURS + 1)[1][:, 1:]
    pairs = np.column_stack([np.arange(len(places)).repeat(_NEIGHBOURS), nearest.ravel()])
    first, second = errors[np.unique(np.sort(pairs, axis=1), axis=0).T]
    products = first * second
    score = products.sum() / np.sqrt(products @ products + 1e-300)
    return float(products.mean() / (errors.var() + 1e-300)), float(special.ndtr(-score))
