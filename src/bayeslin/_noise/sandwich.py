"""Standard errors that trust no model of the noise, but only that clusters are independent."""

from __future__ import annotations

from typing import Any

from bayeslin._base.errors import BayeslinError
from bayeslin._data.arrays import is_dask, n_dimensions
from bayeslin._noise.base import Noise

ROLES = "cluster", "cluster2"
_UNSAVED = ...  # stands for labels, which a saved model does not hold


class Sandwich(Noise):
    """Robust or clustered standard errors, on top of any other noise. Each contrast has its own df.

    Args:
        cluster: A column's name, columns joined as in "a^b", or a label for each row; or a list of
            two of those. Rows of one cluster may depend on each other in any way. With None, each
            row is its own.
        kind: "HC2", with Satterthwaite's degrees of freedom; or "HC1", with one less than there
            are clusters. None is HC2, except for two clusterings.

    >>> import numpy as np
    >>> rng, firm = np.random.default_rng(0), np.arange(400) // 10
    >>> rows = {"firm": firm, "law": firm % 2, "y": rng.normal(size=40)[firm] + rng.random(400)}
    >>> clustered = bl.fit("y ~ law", rows, noise=bl.Sandwich("firm"))
    >>> bl.fit("y ~ law", rows).sd.round(2), clustered.sd.round(2)
    (array([0.06, 0.08]), array([0.19, 0.25]))
    """

    cluster: Any = None
    kind: str | None = None

    _part = "sandwich"

    def __post_init__(self) -> None:
        if not (self.kind is None or (isinstance(self.kind, str) and self.kind in ("HC1", "HC2"))):
            raise BayeslinError(f"Sandwich's kind must be 'HC1' or 'HC2', not {self.kind!r}.")
        if len(self._clusterings) > 1 and self.kind == "HC2":
            raise BayeslinError("HC2 is for one clustering. With two, leave kind out, to get HC1.")

    @property
    def _clusterings(self) -> list[Any]:
        """For each, a name or the labels."""
        given = self.cluster
        if given is None:
            return []
        if isinstance(given, list | tuple) and len(given) < 5 and all(map(_is_clustering, given)):
            found = list(given)
        elif len(getattr(given, "shape", ())) == 2:
            found = [getattr(given, "iloc", given)[:, j] for j in range(given.shape[1])]
        else:
            found = [given]
        if not (1 <= len(found) <= 2 and all(map(_is_clustering, found))):
            shown = f"{len(found)} clusterings" if len(found) != 1 else repr(given)
            raise BayeslinError(
                "Sandwich's cluster must be a column's name, a label for each row, or a list of "
                f"two of those, not {shown}."
            )
        return found

    @property
    def _names(self) -> list[str | None]:
        return [
            clustering if isinstance(clustering, str) else None for clustering in self._clusterings
        ]

    @property
    def _keys(self) -> dict[str, Any]:
        pairs = zip(ROLES, self._clusterings, strict=False)
        return {role: clustering for role, clustering in pairs if clustering is not _UNSAVED}

    def _to_json(self) -> dict[str, Any]:
        return {"kind": "Sandwich", "cluster": self._names, "correction": self.kind}

    @classmethod
    def _of(cls, saved: dict[str, Any]) -> Sandwich:
        cluster = [_UNSAVED if name is None else name for name in saved["cluster"]]
        return cls(cluster or None, saved["correction"])

    def __repr__(self) -> str:
        names = ["<labels>" if name is None else repr(name) for name in self._names]
        cluster = f"[{', '.join(names)}]" if len(names) > 1 else "".join(names)
        given = [f"cluster={cluster}"] if names else []
        if self.kind:
            given.append(f"kind={self.kind!r}")
        return f"Sandwich({', '.join(given)})"


def _is_clustering(given: Any) -> bool:
    if given is _UNSAVED or is_dask(given) or isinstance(given, str | list | tuple | range):
        return True
    return n_dimensions(given) == 1
