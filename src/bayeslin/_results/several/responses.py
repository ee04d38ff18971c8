"""A fit for each of several responses."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from bayeslin._base import archive
from bayeslin._base.atomic import PathLike
from bayeslin._base.errors import BayeslinError, counted, import_extra, listing, suggestion
from bayeslin._base.values import Array, frozen, prefixed
from bayeslin._data.arrays import is_dask
from bayeslin._data.source import rereadable
from bayeslin._fit.saving import model_contents
from bayeslin._fit.several.columns import is_matrix, named_columns
from bayeslin._fit.several.sharing import each
from bayeslin._fit.unexplained import noise_sd_of
from bayeslin._present.display import Shown, Summary
from bayeslin._results.estimate import Estimate
from bayeslin._results.posterior import Posterior
from bayeslin._results.tidy import by_response

if TYPE_CHECKING:
    import pandas as pd

Fit = TypeVar("Fit", bound=Estimate | Posterior)

_MOST_SHOWN = 5


class Responses(Shown, Mapping[str, Fit], Generic[Fit]):
    """A mapping from each of r responses to its own fit. Their errors are taken as independent.

    Made by `cbind(y1, y2) ~ x`, or by a y of several columns.

    >>> rows = {"x": [1, 2, 3, 4, 5], "a": [3, 5, 8, 9, 11], "b": [9, 7, 6, 5, 2]}
    >>> fits = bl.fit("cbind(a, b) ~ x", rows)
    >>> fits.predict({"x": [6]}).round(1), fits["b"].sd.round(2)
    (array([[13.2,  1. ]]), array([1.15, 0.35]))
    """

    _origin: archive.Origin | None = None  # set on what was loaded, and on its updates

    def __init__(self, fits: Mapping[str, Fit]) -> None:
        self._fits: dict[str, Fit] = dict(fits)

    def __getitem__(self, response: str) -> Fit:
        if response not in self._fits:
            raise KeyError(f"No response {response!r}. {suggestion(str(response), self._fits)}")
        return self._fits[response]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def __getattr__(self, name: str) -> Any:
        hint = ""
        if not name.startswith("_") and hasattr(type(self[first := next(iter(self))]), name):
            hint = f" Each response has its own, as in fits[{first!r}].{name}."
        raise AttributeError(f"The fits of several responses have no {name!r}.{hint}")

    @property
    def _as_given(self) -> str:
        return f"the fits of several responses. Pick one, as in fits[{next(iter(self))!r}]"

    @property
    def names(self) -> list[str]:
        """The coefficients' names."""
        return list(dict.fromkeys(name for fit in self.values() for name in fit.names))

    @property
    def coef(self) -> Array:
        """Shape (k, r). NaN for a level that a response's own rows lack."""
        by_response = [dict(zip(fit.names, fit.coef, strict=True)) for fit in self.values()]
        return frozen(
            np.array([[coef.get(name, np.nan) for coef in by_response] for name in self.names])
        )

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """Every fit's table in one frame, indexed by response and name."""
        return by_response({name: fit._tidy(level) for name, fit in self.items()})

    def predict(self, new: Any, *, groups: str = "known") -> Array:
        """Shape (m, r): a column from each fit's `predict`."""
        new = rereadable(new)
        jobs = {name: partial(fit.predict, new, groups=groups) for name, fit in self.items()}
        columns: list[Any] = list(each(jobs).values())
        if not is_dask(columns[0]):
            return np.stack(columns, axis=1)
        lazy: Array = import_extra("dask.array", "dask").stack(
            columns, 1, allow_unknown_chunksizes=True
        )
        return lazy

    def update(self, data: Any, y: Any = None, **options: Any) -> Responses[Fit]:
        """Each fit's `update`. A frame y is matched by name, and an array by position."""
        data = rereadable(data)
        columns = dict.fromkeys(self) if y is None else self._matched(y)
        jobs = {n: partial(fit.update, data, columns[n], **options) for n, fit in self.items()}
        result: Responses[Any] = Responses(each(jobs))
        return self._origin.mark(result) if self._origin else result

    def _matched(self, y: Any) -> dict[str, Any]:
        if isinstance(y, list | tuple | np.ndarray) and not is_matrix(y) and len(y) == len(self):
            y = [y]  # one row
        columns = named_columns(y)
        numbered = [f"y{j}" for j in range(len(self))]
        if set(self) <= set(columns):
            return columns
        if len(columns) == len(self) and numbered in (list(columns), list(self)):
            return dict(zip(self, columns.values(), strict=True))
        raise BayeslinError(f"y must have a column for each of the responses {listing(self)}.")

    def save(self, path: PathLike) -> None:
        """Write one file for `load`."""
        parts = {}
        arrays = dict[str, Array]()
        for j, (name, fit) in enumerate(self.items()):
            parts[name], fit_arrays = model_contents(fit._model)
            arrays |= prefixed(f"{j}.", fit_arrays)
        metadata = {"rows": sum(part["rows"] for part in parts.values()), "responses": parts}
        archive.write(path, "responses", metadata, arrays, self._origin)

    def _summary(self) -> Summary:
        shown = list(self.values())[:_MOST_SHOWN]
        columns = zip(self.names, self.coef[:, :_MOST_SHOWN], strict=True)
        more = f"{len(self) - len(shown):,} more responses are not shown; table() has them all."
        warnings = dict[str, list[str]]()
        for name, fit in self.items():
            for message in fit._warnings:
                warnings.setdefault(message, []).append(name)
        kind = "Posterior means" if isinstance(shown[0], Posterior) else "Estimates"
        return Summary(
            f"{kind} for {counted(len(self), 'response')}",
            header=["", *list(self)[:_MOST_SHOWN]],
            rows=[[name, *(f"{value:.4g}" for value in row)] for name, row in columns],
            last_rows=[
                ["Noise sd", *(f"{noise_sd_of(fit._model):.4g}" for fit in shown)],
                ["R²", *(f"{fit.r2:.3f}" for fit in shown)],
                ["Rows", *(f"{fit.n:,.10g}" for fit in shown)],
            ],
            notes=[
                *(f"Warning for {listing(names)}: {text}" for text, names in warnings.items()),
                *([more] if len(self) > len(shown) else []),
                f"For error bars and the rest, take one response: fits[{next(iter(self))!r}].",
            ],
        )
