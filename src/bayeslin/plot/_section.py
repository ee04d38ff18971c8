"""A section through a model: one column varies, and the others are held still."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError, listing, suggestion
from bayeslin._base.values import Array, floats
from bayeslin._data.arrays import as_vector
from bayeslin._data.batch import Kind, label
from bayeslin._data.readers.frames import ModelRows
from bayeslin._design.designs import ArrayDesign, FormulaDesign
from bayeslin._design.expressions import Column
from bayeslin._results.predictions import Predictions
from bayeslin.plot._columns import Fit
from bayeslin.plot._sample import Sample, column_kinds, sample_rows

Basis = Callable[[Array], Any]

_GRID_POINTS = 200
_MILLISECONDS = 86400e3  # in a day


@dataclass(frozen=True, eq=False)
class Section:
    fit: Fit
    kinds: dict[str, Kind]
    along: str
    by: str | None
    held: dict[str, Any]
    grid: Array | None
    sample: Sample | None
    basis: Basis | None

    @property
    def is_categorical(self) -> bool:
        return self.kinds[self.along] in ("label", "flag")

    @property
    def weight(self) -> float | None:
        """That of a typical row, which a band for new rows is drawn for."""
        return None if self.sample is None else float(np.median(self.sample.weights))

    @property
    def adjustment(self) -> str:
        """What the vertical axis must add, if the dots are not the observed values."""
        is_moved = self.sample is not None and bool(self.held or self.fit._model.priors.groups)
        return "\n(dots adjusted for other terms)" if is_moved else ""

    def levels(self, name: str) -> list[Any]:
        """The values of a column, in the model's order where it has one."""
        if self.kinds[name] == "flag":
            return [0.0, 1.0]
        design = self.fit._stats._design
        if isinstance(design, FormulaDesign) and self.kinds[name] == "label":
            for factor in design.categories:
                if factor.node == Column(name):
                    return list(design.states[factor.text])
        if self.sample is None:
            raise BayeslinError(f"Pass the data, from which the values of {name!r} are taken.")
        return list(np.unique(self.sample.columns[name]))

    def members(self, group: Any) -> Array:
        """Which of the sample's rows have this value of `by`."""
        assert self.sample is not None
        if self.by is None:
            return np.ones(len(self.sample.y), bool)
        return np.asarray(self.sample.columns[self.by] == group)

    def span(self, group: Any = None) -> Array:
        """Where to draw a group's curve: unless told, only over the range of its own rows."""
        if self.grid is not None:
            return self.grid
        if self.is_categorical:
            return np.array(self.levels(self.along), dtype=object)
        if self.sample is None:
            raise BayeslinError(f"Pass the data, or grid= with the values of {self.along!r}.")
        values = self.sample.columns[self.along]
        members = self.members(group)
        if members.any() and np.ptp(values[members]):
            values = values[members]
        distinct = np.unique(values)
        is_label = (self.along, "label") in self.fit._stats._design.requests()
        is_visit = self.along == self.fit._model.recipe.noise.keys.get("visit")
        if len(distinct) <= 2 or is_label or is_visit:
            return distinct  # the model knows nothing between these
        return np.linspace(distinct[0], distinct[-1], _GRID_POINTS)

    def rows(self, x: Array, group: Any = None) -> Any:
        """The model's input at these values of `along`."""
        varying = {self.along: x} | ({} if self.by is None else {self.by: group})
        return self._input(self.held | varying, len(x))

    def points(self, group: Any = None) -> tuple[Array, Array]:
        """A group's rows, each moved to the held values with its own residual."""
        assert self.sample is not None
        members = self.members(group)
        x = self.sample.columns[self.along][members]
        y = self.sample.y[members]
        if self.held and len(x):
            of_members = {name: values[members] for name, values in self.sample.columns.items()}
            residual = y - self.fit.predict(self._input(of_members, len(x)), groups="none")
            y = residual + self.fit.predict(self.rows(x, group), groups="none")
        return x, y

    def is_predictable(self) -> bool:
        """False where holding the others still is impossible, as when two columns repeat."""
        targets = Predictions.of(self.fit._model, self.rows(self.span()), groups="none").targets
        try:
            return not any(part.gaps.n for part in targets)
        except BayeslinError:  # a term such as log(a - b) is undefined at the held values
            return False

    def _input(self, columns: dict[str, Any], n: int) -> Any:
        if self.basis is not None:
            return self.basis(columns[self.along])
        full = {name: np.broadcast_to(columns[name], n) for name in self.kinds}
        if self.fit._stats._design.formula is None:
            return np.column_stack(list(full.values()))
        return ModelRows({name: as_given(v, self.kinds[name]) for name, v in full.items()})


def as_given(values: Any, kind: Kind) -> Array:
    """A sample's values, as a user would write them."""
    if kind == "date":
        return np.array(np.round(np.asarray(values, float) * _MILLISECONDS), "datetime64[ms]")
    return np.array(values, dtype={"label": str, "flag": bool, "number": float}[kind])


def _as_sampled(values: Any, kind: Kind, what: str) -> Array:
    """The reverse of `as_given`, with checks."""
    if kind == "label":
        return np.array([label(value) for value in np.atleast_1d(values)], dtype=object)
    if kind == "date":
        try:
            values = np.array(values, dtype="datetime64[ms]").astype(float) / _MILLISECONDS
        except (TypeError, ValueError):
            raise BayeslinError(f"{what} must be dates, such as '2026-04-03'.") from None
    result = as_vector(floats(values, what), what)
    if not len(result) or not np.isfinite(result).all():
        raise BayeslinError(f"{what} must be finite numbers, and at least one.")
    return result


def read_sample(
    fit: Fit, data: Any, y: Any, basis: Basis | None, counts: Any, weights: Any
) -> Sample | None:
    design = fit._stats._design
    if basis is not None:
        if design.formula is not None or not callable(basis):
            raise BayeslinError(
                "basis must be a function from x to X, for a model fitted to arrays. "
                "A formula applies its own transforms."
            )
        design = ArrayDesign(("x0",), design.intercept)
        data = None if data is None else as_vector(data, "With basis=, the data")
    return None if data is None else sample_rows(fit._model, design, data, y, counts, weights)


def cut_section(
    fit: Fit,
    sample: Sample | None,
    along: str | None = None,
    by: str | None = None,
    at: Mapping[str, Any] | None = None,
    grid: Any = None,
    basis: Basis | None = None,
) -> Section:
    kinds = column_kinds(fit._stats._design)
    if basis is not None:  # the model's columns all come from one input, which `along` names
        along = along or "x"
        kinds = {along: "number"}
        if sample is not None:
            sample = replace(sample, columns={along: sample.columns["x0"]})
    if not isinstance(at, Mapping | None):
        raise BayeslinError(f"at must be a dict of values by column, not {type(at).__name__}.")
    at = at or {}
    along = _only_candidate(kinds, [by, *at]) if along is None else along
    named = [along, *([] if by is None else [by]), *at]
    for name in named:
        if name not in kinds:
            raise BayeslinError(f"The model has no column {name!r}. {suggestion(str(name), kinds)}")
        if named.count(name) > 1:
            raise BayeslinError(f"Name {name!r} in only one of along, by and at.")
    held = {name: _held(sample, name, kinds[name], at) for name in kinds if name not in (along, by)}
    if grid is not None:
        grid = _as_sampled(grid, kinds[along], "grid")
        grid = grid if kinds[along] == "label" else np.sort(grid)
    return Section(fit, kinds, along, by, held, grid, sample, basis)


def _only_candidate(kinds: dict[str, Kind], taken: list[str | None]) -> str:
    free = [name for name in kinds if name not in taken]
    candidates = [name for name in free if kinds[name] in ("number", "date")] or free
    if not candidates:
        raise BayeslinError("There is no column to draw a curve along. Try plot.coefficients.")
    if len(candidates) > 1:
        raise BayeslinError(
            f"Say which column to draw along: along= one of {listing(candidates)}. "
            "If X was computed from one input, pass that function as basis=."
        )
    return candidates[0]


def _held(sample: Sample | None, name: str, kind: Kind, at: Mapping[str, Any]) -> Any:
    """The value given, or else the commonest label or the median, which some row really has."""
    if name in at:
        if np.ndim(at[name]):
            raise BayeslinError(f"at[{name!r}] must be one value. For several curves, use by=.")
        return _as_sampled(at[name], kind, f"at[{name!r}]")[0]
    if sample is None:
        raise BayeslinError(f"Pass the data, or say where to hold {name!r}: at={{{name!r}: ...}}.")
    if kind == "label":
        values, counts = np.unique(sample.columns[name], return_counts=True)
        return values[np.argmax(counts)]
    return np.quantile(sample.columns[name], 0.5, method="lower")
