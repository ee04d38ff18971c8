"""Integrate the group effects out of some columns C, given each grouping's Λ.

With V = I + ZΛΛᵀZᵀ, that leaves CᵀV⁻¹C and log |V|. An absorbed intercept is the limit of a large
Λ: it has Λ = 1 and no penalty. Those that repeat others are held at zero.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from bayeslin._base.threads import cores, ordered_map, spans
from bayeslin._base.values import Array
from bayeslin._engines.levels import kernel
from bayeslin._engines.levels.products import Products, first_shape

_STRIP = 256  # rows or columns of a dense matrix at a time, so that no second one is made
_KEPT_CROSSED = 2_000  # effects, whose dense matrix takes 32 MB
_WORTH_THREADS = 200_000  # values
_REDUNDANT = 1e-10  # of an absorbed level's weight, left once the others are taken out


@dataclass(frozen=True, eq=False)
class _Stage:
    """What is left once some groupings are eliminated."""

    key: bytes
    S: Array  # ZᵀZ of the remaining effects
    B: Array  # their ZᵀC
    gram: Array
    half_log: float


@dataclass(frozen=True, eq=False)
class _Elimination:
    """Of the nested levels. The fields are those of `kernel.eliminate_levels`."""

    F: Array
    V: Array
    B: Array
    S: Array
    half_log: float


@dataclass(frozen=True, eq=False)
class Conditional:
    """Given C's coefficients c and σ = 1, the effects have mean regression·c."""

    layout: kernel.Layout
    F: Array
    V: Array
    regression: Array
    find_crossed: Callable[[], Array]

    @cached_property
    def crossed(self) -> Array:
        """The covariance of the crossed effects. It may be huge, and means do not need it."""
        return self.find_crossed()

    def variances(self, effects: Array, values: Array) -> Array:
        return kernel.effect_variances(self.layout, self.F, self.V, self.crossed, effects, values)

    def covariance(self, loads: Any) -> Array:
        """Of loads·u, for a sparse matrix. Each nested level passes its load on to its links."""
        _, start, _, first_link, linked = self.layout
        n = start[-1]
        q = np.diff(start)
        places = np.arange(self.F.shape[1])
        is_used = places < q[:, None]
        i, a, b = np.nonzero(is_used[:, :, None] & is_used[:, None])
        whiten = sparse.csr_array((self.F[i, a, b], (start[i] + b, start[i] + a)), (n, n))
        level = np.repeat(np.arange(len(q)), np.diff(first_link))
        e, a = np.nonzero(is_used[level])
        links = sparse.csr_array(
            (self.V[a, e], (start[level[e]] + a, linked[e])), (n, loads.shape[1])
        )
        white = 0 * loads[:, :n]
        crossed = loads[:, n:]
        while (step := loads[:, :n] @ whiten).nnz:
            loads = -step @ links
            white = white + step
            crossed = crossed + loads[:, n:]
        return np.asarray((white @ white.T).toarray() + crossed @ (crossed @ self.crossed).T)

    @cached_property
    def _crossed_root(self) -> Array:
        values, vectors = np.linalg.eigh(self.crossed)
        return np.asarray(vectors * np.sqrt(np.maximum(values, 0)))

    def deviations(self, normals: Array) -> Array:
        """Standard normal (effects, draws) → draws of the effects less their mean."""
        result = np.zeros(normals.shape)
        n_nested = len(normals) - len(self.crossed)
        result[n_nested:] = self._crossed_root @ normals[n_nested:]
        kernel.back_substitute(self.layout, self.F, self.V, normals, result)
        return result


class Effects:
    def __init__(self, products: Products, is_absorbed: Sequence[bool]) -> None:
        self.products = products
        self.layout = layout = products.layout
        self.is_absorbed = np.array(is_absorbed)
        self._stages: list[_Stage] = []
        self._kept: dict[bytes, _Elimination] = {}
        self.is_live = np.ones(layout.n_effects, bool)
        self._is_flat = self.is_absorbed.copy()
        for k in [k for k in layout.nested if self.is_absorbed[k]][1:]:
            self._is_flat[k], self.is_live[layout.span(k)][:: layout.q[k]] = False, False
        self.rank = sum(layout.sizes[k] for k in layout.nested if self._is_flat[k])
        self._hold_redundant()

    @property
    def nothing(self) -> Array:
        """Each grouping's Λ, where no pooled effect varies."""
        return np.zeros((len(self.is_absorbed), self.layout.width, self.layout.width))

    def of(self, products: Products) -> Effects:
        """The same effects in other rows. Whitening cannot change which levels repeat others."""
        effects = copy.copy(self)
        vars(effects).pop("_by_weight", None)
        effects.products = products
        effects._stages = []
        effects._kept = {}
        return effects

    def _hold_redundant(self) -> None:
        """Among crossed absorbed levels. For two groupings, that is one in each connected set."""
        layout = self.layout
        intercepts = [
            np.arange(layout.n_effects)[layout.span(k)][:: layout.q[k]]
            for k in layout.crossed
            if self.is_absorbed[k]
        ]
        if intercepts:
            flat = np.concatenate(intercepts) - layout.n_nested
            roots, penalties = self._with_flat(self.nothing, True)
            if layout.n_crossed <= _KEPT_CROSSED and self.is_absorbed.all() and layout.width == 1:
                # Nothing is pooled, so the solve, the effects and their covariance all need this
                # same elimination.
                self._kept[_key(roots, penalties)] = self._eliminated(roots, penalties)
            self._stages = [self._nested_stage(roots, penalties)]
            scale = layout.crossed_part.diagonal()[flat] ** -0.5
            S = self._stages[0].S[np.ix_(flat, flat)]
            S *= scale
            S *= scale[:, None]
            _, order, rank, _ = lapack.dpstrf(S.T, _REDUNDANT, overwrite_a=True)
            mean_share_left = self._stages[0].S.diagonal()[flat] @ scale**2 / len(flat)
            if mean_share_left <= _REDUNDANT:  # LAPACK takes its first pivot, however small
                rank = 0
            self.is_live[layout.n_nested + flat[order[rank:] - 1]] = False
            self.rank += rank

    def _with_flat(self, roots: Array, absorbs: bool) -> tuple[Array, Array]:
        roots, penalties = roots.copy(), np.ones(roots.shape[:2])
        if absorbs:
            roots[self._is_flat, 0, 0], penalties[self._is_flat, 0] = 1, 0
        return roots, penalties

    @cached_property
    def _by_weight(self) -> tuple[Array, Array, Array] | None:
        """With only an intercept, levels of equal weight collapse: weights, counts and Σ CᵀC."""
        triangles = self.products.triangles
        if triangles.shape[1] > 1 or self.is_absorbed[self.layout.nested[0]]:
            return None
        weights = triangles[:, 0, 0] ** 2
        rows = self.products.rows[:, 0]
        order = np.argsort(weights)
        starts = np.flatnonzero(np.diff(weights[order], prepend=0) > 1e-14 * weights[order])
        if len(starts) * rows.shape[1] > len(weights):
            return None
        members = np.split(order, starts[1:])
        blocks = (rows.take(some, axis=0) for some in members)
        grams = np.array([block.T @ block for block in blocks])
        return (
            np.array([weights[some].mean() for some in members]),
            np.diff(starts, append=len(order)),
            grams,
        )

    def first_grams(self, roots: Array, absorbs: bool = True) -> tuple[Array, Array]:
        """As `grams`, with only the largest grouping taken out."""
        triangles = self.products.triangles
        rows = self.products.rows
        within = self.products.within
        if not self.layout.nested:
            return np.tile(within, (len(roots), 1, 1)), np.zeros(len(roots))
        k = self.layout.nested[0]
        q = triangles.shape[1]
        level_roots = np.ascontiguousarray(roots[:, k, :q, :q])
        if self._by_weight is not None:
            weights, counts, grams = self._by_weight
            variances = 1 + level_roots[:, 0] ** 2 * weights
            return within + np.tensordot(1 / variances, grams, 1), np.log(variances) @ counts / 2
        skip = int(absorbs and self.is_absorbed[k])
        n_shares = cores() if rows.size * len(roots) > _WORTH_THREADS else 1

        def of_share(share: slice) -> tuple[Array, Array]:
            return kernel.whitened_grams(triangles[share], rows[share], level_roots, skip)

        shares = spans(len(rows), math.ceil(len(rows) / n_shares))
        parts, half_logs = zip(*ordered_map(of_share, shares), strict=True)
        # An absorbed intercept's own precision depends on how the rows were whitened.
        of_absorbed = np.log(triangles[:, 0, 0]).sum() if skip else 0.0
        return within + sum(parts), np.sum(half_logs, axis=0) + of_absorbed

    def grams(self, roots: Array, absorbs: bool = True) -> tuple[Array, Array]:
        """CᵀV⁻¹C and ½ log |V| for each of J sets of Λ; NaN where rounding has won."""
        if len(self.layout.sizes) == len(self.layout.nested) == 1:
            return self.first_grams(roots, absorbs)
        grams, half_logs = np.empty((len(roots), *self.products.within.shape)), np.empty(len(roots))
        order = self.layout.nested + self.layout.crossed
        for j in np.lexsort(roots[:, order].reshape(len(roots), -1).T[::-1]):
            last = self._last_stage(*self._with_flat(roots[j], absorbs))
            grams[j], half_logs[j] = last.gram, last.half_log
        return grams, half_logs

    def _last_stage(self, roots: Array, penalties: Array) -> _Stage:
        """Neighbouring nodes share their first scales, and so the dearest stages."""
        stages = self._stages
        for i, groupings in enumerate([self.layout.nested, *([k] for k in self.layout.crossed)]):
            if len(stages) <= i or stages[i].key != _key(roots[groupings], penalties[groupings]):
                del stages[i:]
                stages.append(
                    self._crossed_stage(stages[-1], groupings[0], roots, penalties)
                    if i
                    else self._nested_stage(roots, penalties)
                )
        return stages[-1]

    def forget(self) -> None:
        if not self._kept:  # or else the first stage, which is the largest, would stay anyway
            self._stages = []

    def _eliminated(self, roots: Array, penalties: Array) -> _Elimination:
        if kept := self._kept.get(_key(roots, penalties)):
            return kept
        layout = self.layout.nested_part[0]
        F, V, B = (array.copy() for array in (*self.products.nested, self.products.with_columns))
        S = self.products.crossed.toarray()
        half_log = kernel.eliminate_levels(layout, roots, penalties, F, V, B, S)
        return _Elimination(F, V, B, S, half_log)

    def _to_overwrite(self, S: Array) -> Array:
        """A dense matrix is copied only if it is kept."""
        return S.copy() if self._kept else S

    def _nested_stage(self, roots: Array, penalties: Array) -> _Stage:
        layout = self.layout
        absorbs = not penalties[layout.nested[:1], 0].all()
        (gram,), (half_log,) = self.first_grams(roots[None], absorbs)
        left = self._eliminated(roots, penalties)
        parents = left.B[math.prod(first_shape(layout)) : layout.n_nested]
        return _Stage(
            _key(roots[layout.nested], penalties[layout.nested]),
            left.S,
            left.B[layout.n_nested :],
            gram - parents.T @ parents,
            half_log + left.half_log,
        )

    def _load(self, ks: Sequence[int], roots: Array, matrix: Array, back: bool = False) -> Array:
        """In place, Λᵀ·matrix, or Λ·matrix if `back`. Its rows are these groupings' effects."""
        layout = self.layout
        for k in ks:
            effects = layout.span(k)
            q = layout.q[k]
            base = layout.base[ks[0]]
            rows = matrix[effects.start - base : effects.stop - base]
            is_live = self.is_live[effects, None]
            if q == 1:
                rows *= roots[k, 0, 0] * is_live
                continue
            root = roots[k, :q, :q] if back else roots[k, :q, :q].T
            for strip in spans(rows.shape[1], _STRIP):
                part = rows[:, strip] * is_live if back else rows[:, strip]
                product = (root @ part.reshape(layout.sizes[k], q, -1)).reshape(part.shape)
                rows[:, strip] = product if back else product * is_live
        return matrix

    def _factor(self, ks: Sequence[int], roots: Array, penalties: Array, S: Array) -> Array:
        """The Cholesky factor of ΛᵀSΛ + diag(penalty), which takes the place of S."""
        layout = self.layout
        self._load(ks, roots, self._load(ks, roots, S).T)
        diagonal = [
            np.tile(penalties[k, : layout.q[k]], layout.sizes[k]) + ~self.is_live[layout.span(k)]
            for k in ks
        ]
        S.flat[:: len(S) + 1] += np.concatenate(diagonal)
        factor, failed = lapack.dpotrf(S.T, lower=True, overwrite_a=True, clean=False)
        if failed:
            factor[:] = np.nan
        return np.asarray(factor)

    def _crossed_stage(self, before: _Stage, k: int, roots: Array, penalties: Array) -> _Stage:
        n = self.layout.sizes[k] * self.layout.q[k]
        m = len(before.S) - n
        L = self._factor([k], roots, penalties, before.S[:n, :n].copy())
        half_log = before.half_log + np.log(L.diagonal()).sum()
        right = np.vstack([before.S[n:, :n], before.B[:n].T]).T
        T = lapack.dtrtrs(L, self._load([k], roots, right), lower=True, overwrite_b=True)[0]
        del L
        links, columns = T[:, :m], T[:, m:]
        S = links.T @ links
        np.subtract(before.S[n:, n:], S, out=S)
        B = before.B[n:] - links.T @ columns
        gram = before.gram - columns.T @ columns
        return _Stage(_key(roots[k], penalties[k]), S, B, gram, half_log)

    def conditional(self, roots: Array, columns: Array, held: Array | None = None) -> Conditional:
        """The regression is for the columns C·columns, with any redundant levels `held` there."""
        layout = self.layout
        roots, penalties = self._with_flat(roots, True)
        left = self._eliminated(roots, penalties)
        F = left.F
        V = left.V
        B = left.B @ columns
        S = left.S
        regression = np.zeros(B.shape) if held is None else held * ~self.is_live[:, None]
        if ks := layout.crossed:
            crossed = regression[layout.n_nested :]
            right = self._load(ks, roots, B[layout.n_nested :] - S @ crossed)
            L = self._factor(ks, roots, penalties, self._to_overwrite(S))
            crossed += self._load(ks, roots, lapack.dpotrs(L, right, lower=True)[0], back=True)
        kernel.back_substitute(layout.nested_part[0], F, V, B, regression)
        find_crossed = partial(self._crossed_covariance, roots, penalties)
        return Conditional(layout.nested_part[0], F, V, regression, find_crossed)

    def standardised(self, roots: Array, effects: Array) -> Array:
        """The v of pooled effects u = Λv, which is standard normal under their prior; else 0."""
        roots, penalties = self._with_flat(roots, True)
        inverses = np.linalg.pinv(roots) * penalties[:, :, None]
        result = np.empty(effects.shape)
        for k, q in enumerate(self.layout.q):
            span = self.layout.span(k)
            by_level = effects[span].reshape(self.layout.sizes[k], q, -1)
            result[span] = (inverses[k, :q, :q] @ by_level).reshape(result[span].shape)
        return result

    def _crossed_covariance(self, roots: Array, penalties: Array) -> Array:
        """Λ(ΛᵀSΛ + diag(penalty))⁻¹Λᵀ, worked out within one matrix."""
        if not (ks := self.layout.crossed):
            return np.zeros((0, 0))
        S = self._to_overwrite(self._eliminated(roots, penalties).S)
        L = self._factor(ks, roots, penalties, S)
        inverse: Array = lapack.dpotri(L, lower=True, overwrite_c=True)[0].T
        for strip in spans(len(inverse), _STRIP):  # only the upper triangle was written
            inverse[strip, : strip.start] = inverse[: strip.start, strip].T
            inverse[strip, strip] = (
                np.triu(inverse[strip, strip]) + np.triu(inverse[strip, strip], 1).T
            )
        self._load(ks, roots, self._load(ks, roots, inverse, back=True).T, back=True)
        return inverse


def _key(roots: Array, penalties: Array) -> bytes:
    return roots.tobytes() + penalties.tobytes()
