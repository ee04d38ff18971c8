"""The codings of a category, beside an intercept."""

from functools import lru_cache

import numpy as np

from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._base.values import Array

CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly", "SAS")


@lru_cache(maxsize=32)
def coding(contrast: str, base: str | None, levels: tuple[str, ...]) -> tuple[Array, list[str]]:
    """A (levels − 1) × levels coding matrix, and its rows' names."""
    if base is not None and base not in levels:
        raise BayeslinError(f"There is no level {base!r}. {suggestion(base, levels)}")
    n = len(levels)
    row, level = np.ogrid[1:n, :n]
    if contrast == "Sum":
        return 1.0 * (level == row - 1) - (level == n - 1), [f"S.{v}" for v in levels[:-1]]
    if contrast == "Helmert":
        return 1.0 * row * (level == row) - (level < row), [f"H.{v}" for v in levels[1:]]
    if contrast == "Diff":
        return row / n - (level < row), [f"D.{v}" for v in levels[1:]]
    if contrast == "Poly":
        return _polynomials(n), [f".{'LQC'[i - 1]}" if i < 4 else f"^{i}" for i in range(1, n)]
    others = np.array([v != (base or levels[-(contrast == "SAS")]) for v in levels])
    return np.eye(n, dtype=bool)[others], [f"T.{v}" for v in np.array(levels)[others]]


def _polynomials(n: int) -> Array:
    """Orthonormal over n even steps: the eigenvectors of their three-term recurrence."""
    k = np.arange(1, n)
    vectors = np.linalg.eigh(np.diag(k * np.sqrt((n * n - k * k) / (4 * k * k - 1)), -1))[1]
    return np.asarray((vectors * np.sign(vectors[0]))[1:])
