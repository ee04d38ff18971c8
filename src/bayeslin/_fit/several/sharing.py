"""One pass for several responses: the statistics of [X Y], cut into those of each [X y].

Each model equals the response's own fit. Whatever would make them differ, such as a gap in one
response, sends that response through the pipeline alone. So does an error, which then names it.
"""

from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bayeslin._base.errors import BayeslinError, holding_warnings, listing, warn
from bayeslin._base.reuse import reusing
from bayeslin._base.threads import serial_blas
from bayeslin._data.arrays import Columns, as_vector, is_dask, is_sparse
from bayeslin._data.checks.alignment import check_alignment
from bayeslin._data.source import rereadable
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.formula.expansion import Formula
from bayeslin._design.formula.responses import own_formulas
from bayeslin._design.rows import NamedMatrix, Rows
from bayeslin._design.tokens import tokens
from bayeslin._fit.pipeline import fit_model, solvers
from bayeslin._fit.reading import Data, gather
from bayeslin._fit.recipe import Model, Recipe
from bayeslin._fit.several.columns import named_columns
from bayeslin._fit.several.designs import own_designs
from bayeslin._fit.statistics import SufficientStats
from bayeslin._stats.summarise import stays_sparse

T = TypeVar("T")
_Job = Callable[[], Model[Any]]

_THREADED_COLUMNS = 500  # with fewer, waking BLAS's threads for each solve costs more than it saves
_MOST_SHARED = 256  # a pass costs the square of its columns


def each(jobs: Mapping[str, Callable[[], T]]) -> dict[str, T]:
    """Run a job for each response. Errors name it, and so do warnings that not all have."""
    if len(jobs) == 1:
        return {name: job() for name, job in jobs.items()}
    results = {}
    warned = dict[str, dict[str, None]]()
    with reusing():
        for name, job in jobs.items():
            try:
                with holding_warnings() as held:
                    results[name] = job()
            except BayeslinError as error:
                raise BayeslinError(f"For the response {name!r}: {error}") from None
            for message in held:
                warned.setdefault(message, {})[name] = None
    for message, names in warned.items():
        warn(message if len(names) == len(jobs) else f"For {listing(names)}: {message}")
    return results


def jobs_by_response(recipe: Recipe, data: Data) -> dict[str, _Job]:
    """What remains to be done for each response's model. Empty if there is just one."""
    if isinstance(data.model, str):
        if formulas := own_formulas(data.model):
            data = replace(data, data=rereadable(data.data))
        by_name = {name: replace(data, model=text) for name, text in formulas.items()}
    else:
        by_name = {name: replace(data, data=y) for name, y in named_columns(data.data).items()}
    jobs: dict[str, _Job] = {name: partial(fit_model, recipe, by_name[name]) for name in by_name}
    if by_name and _can_share(recipe, next(iter(by_name.values()))):
        for start in range(0, len(by_name), _MOST_SHARED):
            chosen = dict(list(by_name.items())[start : start + _MOST_SHARED])
            jobs |= _shared(recipe, chosen, data.data if len(chosen) == len(by_name) else None)
    return jobs


def _can_share(recipe: Recipe, first: Data) -> bool:
    if not recipe.noise.is_plain:
        return False
    X = first.model.values if isinstance(first.model, NamedMatrix) else first.model
    if isinstance(X, str):
        return not Formula(X).bars
    is_wide_sparse = is_sparse(X) and X.ndim == 2 and stays_sparse(X)
    return not (is_wide_sparse or is_dask(X) or is_dask(first.data))


def _shared(recipe: Recipe, by_name: dict[str, Data], Y: Any = None) -> dict[str, _Job]:
    """The jobs of those responses that can share a pass. Y is all their columns, if at hand."""
    if len(by_name) < 2:
        return {}
    with suppress(BayeslinError):
        with holding_warnings() as held:
            read = gather(_together(list(by_name.values()), Y), recipe.noise)
        rows, stats = read.rows, read.stats
        assert rows is not None
        parts = _by_response(stats, [data.model for data in by_name.values()])
        if gappy := {n for n, p in zip(by_name, parts, strict=True) if _has_gaps(p._design, stats)}:
            return _shared(recipe, {name: by_name[name] for name in by_name if name not in gappy})
        problems = [(part, _own_rows(rows, part._design, j)) for j, part in enumerate(parts)]
        is_small = len(stats._design.names) < _THREADED_COLUMNS
        jobs = solvers(recipe, problems, read.folds, next(iter(by_name.values())).folds)
        return {
            name: partial(_after, held, is_small, job)
            for name, job in zip(by_name, jobs, strict=True)
        }
    return {}


def _by_response(stats: SufficientStats, formulas: list[Any]) -> list[SufficientStats]:
    designs = own_designs(stats._design, formulas)
    if stats._whole:
        wholes = zip(_by_response(stats._whole, formulas), designs, strict=True)
        return [whole._recoded(design) for whole, design in wholes]
    parts = zip(stats._moments.by_response(len(designs)), designs, strict=True)
    return [SufficientStats(moments, design, stats._dropped) for moments, design in parts]


def _after(warnings: list[str], is_small: bool, job: _Job) -> Model[Any]:
    for message in warnings:
        warn(message)
    with serial_blas() if is_small else nullcontext():
        return job()


def _together(responses: list[Data], Y: Any) -> Data:
    first = responses[0]
    if isinstance(first.model, str):
        return replace(first, beside=tuple(_left(data.model) for data in responses[1:]))
    check_alignment({"the data": first.model, "y": first.data})
    if not (type(Y) is np.ndarray and Y.dtype.kind in "biuf"):
        n = len(as_vector(first.data, "y"))
        Y = np.array([as_vector(data.data, "y", n) for data in responses]).T
    if not isinstance(first.model, np.ndarray) and not np.isfinite(Y).all():
        raise BayeslinError("Each response's own fit says where.")
    return replace(first, data=Columns(Y))


def _left(formula: str) -> str:
    """A name in backticks may hold a tilde."""
    return next(
        formula[:at] for kind, word, at in tokens(formula) if kind == "operator" and "~" in word
    )


def _has_gaps(design: Design, stats: SufficientStats) -> bool:
    if not isinstance(design, FormulaDesign) or not design.response:
        return False
    return any(name in stats._dropped.columns for name, _ in design.needs(design.response))


def _own_rows(rows: Rows, design: Design, position: int) -> Rows:
    blocks = rows.blocks.map(partial(_with_response, position))
    return Rows(design, blocks, None, rows.source, rows.metadata)


def _with_response(position: int, block: Block) -> Block:
    return replace(block, y=np.ascontiguousarray(block.y[:, position]))
