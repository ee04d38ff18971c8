"""Which scales the design cannot tell apart, whatever the response.

The rows' covariance is σ²I + Σ cᵢVᵢ, where each cᵢ is a variance or a covariance of some effects.
If a combination of I and the Vᵢ is zero, the likelihood is flat along it. Such combinations are
the null space of the matrix of tr(VᵢVⱼ), which the statistics give exactly.
"""

from __future__ import annotations

import itertools

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.joint import Confounded
from bayeslin._engines.levels.covariance import Covariances
from bayeslin._engines.levels.effects import Effects
from bayeslin._engines.levels.layout import EffectLayout
from bayeslin._priors.groups import correlation_name, sd_name

_FLAT = 1e-11  # an eigenvalue of the traces at unit scale, below which there is only rounding
_INVOLVED = 1e-6  # a scale's part in a flat direction


def confounded_scales(
    covariances: Covariances, effects: Effects, n: float, is_noise_known: bool
) -> Confounded:
    terms = covariances.terms
    if not terms:
        return Confounded()
    shapes: list[tuple[int, Array]] = []  # for each cᵢ, its grouping and a level's covariance
    entries = []
    for term in terms:
        for a, b in itertools.combinations_with_replacement(range(term.r), 2):
            product = np.outer(term.standard[:, a], term.standard[:, b])
            shapes.append((term.grouping, (product + product.T) / (1 + (a == b))))
            entries.append((term, a, b))
    traces = _traces(effects, n, shapes)
    if is_noise_known:
        traces = traces[:-1, :-1]
    lengths = np.sqrt(np.maximum(traces.diagonal(), _FLAT * traces.max()))
    values, vectors = np.linalg.eigh(traces / lengths / lengths[:, None])
    flat = vectors[:, values < _FLAT]

    def is_moved(weights: Array) -> bool:
        """Whether Σ weights·c changes along some flat direction."""
        scaled = np.pad(weights, (0, len(lengths) - len(weights))) / lengths
        return bool(np.linalg.norm(scaled @ flat) > _INVOLVED * np.linalg.norm(scaled))

    scales = []
    groupings = set()
    for term in sorted(terms, key=lambda term: term.grouping):
        names, rows = term.varying.names, term.natural
        is_lost = np.zeros((term.r, term.r), bool)  # of the covariance in natural units
        for i, j in itertools.combinations_with_replacement(range(term.r), 2):
            product = np.outer(rows[i], rows[j])
            product = product + product.T - np.diag(product.diagonal())
            weights = [product[a, b] if owner is term else 0 for owner, a, b in entries]
            is_lost[i, j] = is_moved(np.array(weights))
        scales += [sd_name(names[i], term.grouping_name) for i in range(term.r) if is_lost[i, i]]
        for i, j in itertools.combinations(range(term.r), 2):
            if is_lost[i, j] or is_lost[i, i] or is_lost[j, j]:
                scales.append(correlation_name(names[i], names[j], term.grouping_name))
        if is_lost.any():
            groupings.add(term.grouping)
    has_noise = not is_noise_known and is_moved(np.eye(len(lengths))[-1])
    return Confounded(tuple(scales), frozenset(groupings), has_noise)


def _traces(effects: Effects, n: float, shapes: list[tuple[int, Array]]) -> Array:
    """tr(VᵢVⱼ), with I last. With B a block of ZᵀZ and E a shape, it is Σ tr(Eᵢ·B·Eⱼ·Bᵀ)."""
    layout = effects.layout
    # Absorbed intercepts take a row from each level, and with it what a level's rows share.
    pooled = sorted({k for k, _ in shapes})
    is_within = len(pooled) == 1 and bool(effects.is_absorbed[pooled[0]])
    traces = np.zeros((len(shapes) + 1, len(shapes) + 1))
    traces[-1, -1] = n - is_within * layout.sizes[pooled[0]]
    for first, second in itertools.combinations_with_replacement(pooled, 2):
        left, right = ([i for i, (k, _) in enumerate(shapes) if k == g] for g in (first, second))
        left_shapes, right_shapes = (
            np.array([shapes[i][1] for i in side]) for side in (left, right)
        )
        blocks = _blocks(layout, first, second, is_within)
        flattened = blocks.reshape(len(blocks), -1)
        fourth = (flattened.T @ flattened).reshape(blocks.shape[1:] * 2)
        between = np.einsum("iac,abcd,jbd->ij", left_shapes, fourth, right_shapes, optimize=True)
        traces[np.ix_(left, right)] = between
        traces[np.ix_(right, left)] = between.T
        if first == second:
            traces[-1, left] = traces[left, -1] = np.tensordot(left_shapes, blocks.sum(axis=0))
    return traces


def _blocks(layout: EffectLayout, first: int, second: int, is_within: bool) -> Array:
    """The blocks of ZᵀZ between two groupings' levels, where they are not zero."""
    if first != second:
        return layout.standard_links(first, second).blocks
    rows = layout.triangles(first)[:, int(is_within) :]
    return np.asarray(np.einsum("gab,gac->gbc", rows, rows))
