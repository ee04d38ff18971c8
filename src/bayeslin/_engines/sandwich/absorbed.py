"""Least squares beside absorbed levels.

Levels that are nested in the clusters change neither HC2 nor its degrees of freedom once they are
projected out (Pustejovsky and Tipton 2018, theorem 2). The others are kept as columns if they are
few enough.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from bayeslin._base.values import Array
from bayeslin._engines.levels.effects import Conditional, Effects
from bayeslin._engines.levels.layout import EffectLayout
from bayeslin._engines.levels.products import PlainProducts
from bayeslin._engines.sandwich.at_node import AtNode
from bayeslin._engines.sandwich.least_squares import Whitener
from bayeslin._stats.groups import GroupMoments, LevelMoments


class Absorbed(AtNode):
    """Of independent rows, whose groupings are all absorbed."""

    @property
    def groups(self) -> GroupMoments:
        return self.joint.nodes.grouped.layout.groups

    def n_columns(self, nested: Sequence[int]) -> int:
        """Nested levels count as one intercept, as in fixest."""
        left_out = (
            self._effects(nested, np.zeros((self._size(nested), 1))).rank - 1 if nested else 0
        )
        return self.rank + self.joint.nodes.grouped.effects.rank - left_out

    def finest(self, groupings: Sequence[int]) -> list[int]:
        return self.groups.finest(groupings)

    def whitener(self, nested: Sequence[int] | None = None) -> Whitener:
        given = self.joint.nodes.conditionals[0]
        layout = self.joint.nodes.grouped.layout
        plain = super().whitener()
        explained = given.regression[:, :-1] @ plain.matrix
        explained[:, 0] += given.regression[:, -1]
        tables = [-explained[layout.span(k)] for k in range(len(layout.sizes))]
        plain = replace(
            plain,
            level_weights=[level.weights for level in self.groups.levels],
            level_variances=partial(_variances, given, layout.base),
            n_within=1 + self.rank,
        )
        if nested is None or not (width := self.n_columns(nested) - self.rank - bool(nested)):
            return replace(plain, tables=tables)
        more = self._level_columns(nested, width)
        return replace(
            plain,
            matrix=np.pad(plain.matrix, ((0, 0), (0, width))),
            tables=[np.hstack([table, more[k]]) for k, table in enumerate(tables)],
        )

    def _level_columns(self, nested: Sequence[int], width: int) -> dict[int, Array]:
        """Tables that give an orthonormal basis of the other levels, less the nested ones."""
        others = [k for k in range(len(self.groups.levels)) if k not in nested]
        gram = self._products(others, others)
        tables = {}
        scale = gram.diagonal() ** -0.5
        if nested:
            products = self._products(nested, others)
            effects = self._effects(nested, products)
            found = effects.conditional(effects.nothing, np.eye(len(gram))).regression
            tables = {k: -found[effects.layout.span(i)] for i, k in enumerate(nested)}
            gram = gram + products.T @ np.vstack(list(tables.values()))
        values, vectors = np.linalg.eigh(gram * scale * scale[:, None])
        basis = scale[:, None] * vectors[:, -width:] / np.sqrt(values[-width:])
        of_others = dict(zip(others, self._by_grouping(others, basis), strict=True))
        return of_others | {k: table @ basis for k, table in tables.items()}

    def _size(self, ks: Sequence[int]) -> int:
        return sum(len(self.groups.levels[k].triangles) for k in ks)

    def _by_grouping(self, ks: Sequence[int], rows: Array) -> list[Array]:
        return np.split(rows, np.cumsum([self._size([k]) for k in ks])[:-1])

    def _products(self, left: Sequence[int], right: Sequence[int]) -> Array:
        """ZᵀZ between the levels of two sets of groupings."""

        def block(a: int, b: int) -> Array:
            if a == b:
                return np.diag(self.groups.levels[a].weights)
            links = self.groups.links[a, b] if a < b else self.groups.links[b, a].transposed()
            entries = links.blocks.ravel(), (links.first, links.second)
            return np.asarray(sparse.coo_array(entries).toarray())

        return np.block([[block(a, b) for b in right] for a in left])

    def _effects(self, ks: Sequence[int], products: Array) -> Effects:
        """These groupings alone, beside columns of which only ZᵀC is known."""
        m = products.shape[1]
        levels = []
        for k, level_sums in zip(ks, self._by_grouping(ks, products), strict=True):
            root = np.sqrt(self.groups.levels[k].weights)[:, None]
            triangles = np.hstack([root, level_sums / root])[:, None]
            levels.append(LevelMoments(np.zeros(m + 1), triangles, np.zeros((0, m))))
        pairs = itertools.combinations(range(len(ks)), 2)
        groups = GroupMoments(
            tuple(levels), {(i, j): self.groups.links[ks[i], ks[j]] for i, j in pairs}
        )
        layout = EffectLayout(groups, [self.joint.system.priors.groups[k].name for k in ks])
        return Effects(PlainProducts(layout, np.zeros(m), np.zeros(m), np.eye(m)), [True] * len(ks))


def _variances(given: Conditional, starts: Sequence[int], levels: Sequence[Array]) -> Array:
    effects = (np.column_stack(levels) + starts).astype(np.int64)
    return given.variances(effects, np.ones(effects.shape))
