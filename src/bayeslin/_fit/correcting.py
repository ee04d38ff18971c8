"""A sandwich on top of any fit: the fit at the peak of its scales, and then its rows again."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.parts import Parts, add_each
from bayeslin._base.values import Array, unprefixed
from bayeslin._data.batch import Labels
from bayeslin._design.blocks import Block
from bayeslin._design.rows import Rows
from bayeslin._engines.integrated.peak import maximise
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._engines.integrated.restoring import restored_peak, restored_posterior
from bayeslin._engines.integrated.solve import at_peak
from bayeslin._engines.sandwich.at_node import AtNode
from bayeslin._engines.sandwich.errors import Errors
from bayeslin._engines.sandwich.least_squares import LeastSquares
from bayeslin._engines.sandwich.posterior import SandwichPosterior
from bayeslin._fit.clusters.passes import Passes
from bayeslin._fit.clusters.tallies import Homes
from bayeslin._fit.queries import query_of
from bayeslin._fit.recipe import Model, Problem
from bayeslin._fit.sourcing import source_of
from bayeslin._noise.sandwich import ROLES


def corrected(problem: Problem) -> SandwichPosterior:
    stats = problem.stats
    sandwich = problem.recipe.noise.sandwich
    rows = problem.rows
    assert sandwich is not None
    assert rows is not None
    fit = uncorrected(problem)
    if isinstance(fit, AtNode) and _is_whitened(problem):
        model = Model(problem.recipe, stats, problem.priors, fit.joint)
        blocks = _white_blocks(model, fit, rows)
        passes = Passes(blocks, sandwich._names, (), fit.of_white_rows(), stats._moments)
    else:
        levels = stats._groups.labels if stats._groups else ()
        passes = Passes(
            rows.blocks, sandwich._names, levels, fit, stats._moments, _known_nested(problem)
        )
    return SandwichPosterior(fit, replace(passes.errors(sandwich.kind), prior=fit.prior))


def _known_nested(problem: Problem) -> dict[int, list[int]]:
    """Where the statistics tell which groupings lie in the clusters, that spares a pass."""
    sandwich, groups = problem.recipe.noise.sandwich, problem.stats._groups
    if sandwich is None or groups is None:
        return {}
    names = [group.name for group in problem.priors.groups]
    outer = {i: names.index(name) for i, name in enumerate(sandwich._names) if name in names}
    return {
        i: [j for j in range(len(names)) if j == k or groups.moments.is_nested(j, k)]
        for i, k in outer.items()
    }


def restored_sandwich(problem: Problem, arrays: Mapping[str, Array]) -> SandwichPosterior:
    fit = uncorrected(problem, unprefixed("fit_", arrays))
    return SandwichPosterior(fit, replace(Errors.from_arrays(arrays, fit.rank), prior=fit.prior))


def _is_whitened(problem: Problem) -> bool:
    """Whether the rows differ from those of least squares beside absorbed levels."""
    return problem.priors.pools or problem.recipe.noise.is_modelled


def uncorrected(problem: Problem, saved: Mapping[str, Array] | None = None) -> LeastSquares:
    """The fit that is linear in the response, given its scales."""
    moments = problem.stats._moments
    priors = problem.priors
    noise = problem.recipe.noise
    if problem.is_plain and priors.proper is None and noise.sd is None:
        return LeastSquares.of(moments, priors)
    source = source_of(problem)
    joint = None
    has_scales = _is_whitened(problem) or priors.proper is not None
    if problem.recipe.method == "mle" and has_scales:
        joint = restored_peak(saved, source) if saved else maximise(source, problem.recipe.reml)
    at_node: NodePosterior = joint or (
        restored_posterior(saved, source) if saved else at_peak(source)
    )
    weight = None if noise.is_modelled or noise.is_known else moments.mean_weight
    if priors.absorbs and not _is_whitened(problem):
        from bayeslin._engines.sandwich.absorbed import Absorbed  # which needs Numba

        return Absorbed.of_node(at_node, weight)
    return AtNode.of_node(at_node, weight)


def _white_blocks(model: Model[Any], fit: AtNode, rows: Rows) -> Parts[Block]:
    """Blocks whose y is e and whose X is u: one for each of the rows', and one for the effects."""
    if model.stats._series:
        from bayeslin._fit.past import with_past  # which needs Numba

        rows = with_past(model, rows)
    homes = _homes(model, rows)
    # A level that cuts across clusters is no column here, so its leverage is shared by all rows.
    nodes = fit.joint.nodes
    n_cut = 0
    for k, size in enumerate(nodes.grouped.layout.sizes if nodes.groups else []):
        if not homes or any(by_grouping[k].clusters is None for by_grouping in homes):
            n_cut = min(n_cut + size, nodes.source.plain.n_absorbed)
    blocks = rows.blocks.map(partial(_white_block, model, fit, np.sqrt(1 + n_cut / fit.dof)))
    if not model.priors.pools:
        return blocks
    return Parts(partial(_followed, blocks, _effect_blocks(model, fit, homes)))


def _followed(blocks: Parts[Block], more: list[Block]) -> Iterator[Block]:
    yield from blocks
    yield from more


def _white_block(model: Model[Any], fit: AtNode, inflation: float, block: Block) -> Block:
    noise = np.ones(len(block.y)) if block.weights is None else 1 / block.weights
    y = block.y - fit.joint.coordinates.centre[-1]
    parts = fit.white_rows(query_of(model, block, noise), y)
    e, u = (np.concatenate(values) for values in zip(*parts, strict=True))
    rows = np.tile(np.arange(len(y)), len(parts))
    keys = {role: block.keys[role][rows] for role in ROLES if role in block.keys}
    counts = None if block.counts is None else block.counts[rows]
    return Block(len(e), u, e * inflation, counts, keys=keys)


def _effect_blocks(model: Model[Any], fit: AtNode, homes: list[list[Homes]]) -> list[Block]:
    from bayeslin._data.group_labels import union

    layout = fit.joint.nodes.grouped.layout
    e, u = fit.white_levels()
    blocks = []
    for k, group in enumerate(model.priors.groups):
        if not group.terms:
            continue
        keys = {}
        for role, by_grouping in zip(ROLES, homes, strict=False):
            labels, (codes,) = union([by_grouping[k].clusters])
            keys[role] = Labels(np.repeat(codes, layout.q[k]), labels)
        span = layout.span(k)
        blocks.append(Block(span.stop - span.start, u[span], e[span], keys=keys))
    return blocks


def _homes(model: Model[Any], rows: Rows) -> list[list[Homes]]:
    """For each clustering, the cluster of each grouping's levels, and then of each series.

    Whitening mixes the rows of a pooled level or a series, so those must lie in one cluster.
    """
    noise, groups = model.recipe.noise, model.priors.groups
    assert noise.sandwich is not None
    whole = {k: group.name for k, group in enumerate(groups) if group.terms}
    if noise.correlation:
        whole[len(groups)] = noise.correlation.by or ""
    names = noise.sandwich._names
    width = len(groups) + bool(noise.correlation)
    if not names or not width:
        for name in whole.values():
            raise _cut_across("Without cluster=, each row is its own cluster, which cuts", name)
        return []
    found = rows.blocks.map(partial(_block_homes, model)).reduce(add_each)
    homes = [list(found[i * width : (i + 1) * width]) for i in range(len(names))]
    for cluster, by_grouping in zip(names, homes, strict=True):
        for k, name in whole.items():
            if by_grouping[k].clusters is None:
                raise _cut_across(f"The clusters{f' of {cluster!r}' * bool(cluster)} cut", name)
    return homes


def _block_homes(model: Model[Any], block: Block) -> tuple[Homes, ...]:
    query = query_of(model, block, None)
    levels = [*query.groups.levels.T] if query.groups else []
    if query.series:
        levels += [query.series.paths]
    clusterings = (block.keys[role] for role in ROLES if role in block.keys)
    return tuple(Homes.of(codes, labels) for labels in clusterings for codes in levels)


def _cut_across(subject: str, name: str) -> BayeslinError:
    if not name:
        return BayeslinError(
            f"{subject} across the one series, whose rows depend on each other. Sandwich needs "
            "many series, named with by=. Leave it out, or leave the correlation out."
        )
    return BayeslinError(
        f"{subject} across the levels of {name!r}, whose rows the model ties together. Write "
        f"Sandwich({name!r}), or cluster by something coarser; or absorb the levels, as in "
        "y ~ x | g, with no correlation."
    )
