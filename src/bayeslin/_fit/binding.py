"""The `prior=` argument: checking it, and matching its names to a design's columns."""

import itertools
import shlex
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._design.designs import INTERCEPT, Design, FormulaDesign
from bayeslin._design.terms.smooth import Curve
from bayeslin._fit.naming import shortened, under_both_names
from bayeslin._priors.base import LearntPrior, Prior, ScalePrior
from bayeslin._priors.blocks import Levels, PriorBlocks
from bayeslin._priors.bounds import Bounds
from bayeslin._priors.flat import Flat
from bayeslin._priors.groups import GroupPrior, Varying, sd_name
from bayeslin._priors.scaled import ScaledPrior

Key: TypeAlias = str | tuple[str, ...]
PriorSpec: TypeAlias = Prior | Mapping[Any, Any] | None

OTHERS = "*"
_NOISE_NAMES = "sigma", "sd", "noise", "noise_sd"  # as other libraries name it among the priors
_OWN_SCALES = 8  # the levels of a smooth share their smoothness if they would need more scales


def checked_prior(prior: object) -> PriorSpec:
    """A private copy of the argument."""
    if prior is None or isinstance(prior, Prior):
        return prior
    for value in prior.values() if isinstance(prior, Mapping) else [prior]:
        if not isinstance(value, Prior | ScalePrior) or value is prior:
            is_scale = isinstance(value, ScalePrior)
            hint = f" For the noise sd, write {_as_noise(value)}." if is_scale else ""
            raise BayeslinError(
                "prior must be a prior such as Shrink() or Normal(0, 1), or a dict of them "
                f"by coefficient, not {value!r}.{hint}"
            )
    assert isinstance(prior, Mapping)
    return {
        tuple(map(str, key)) if isinstance(key, tuple) else str(key): p for key, p in prior.items()
    }


def entries(prior: PriorSpec) -> list[tuple[Key, Prior]]:
    if prior is None:
        return []
    return (
        [(OTHERS, prior)]
        if isinstance(prior, Prior)
        else [(key, value) for key, value in prior.items() if isinstance(value, Prior)]
    )


def bind(prior: PriorSpec, design: Design) -> PriorBlocks:
    """A coefficient's own entry comes before its term's, and its term's before `"*"`."""
    k = len(design.names)
    groups = _bind_groups(prior, design)
    bends = _bends(design)
    if prior is None:
        return PriorBlocks(k, design.intercept, groups=groups, bends=bends)
    positions = under_both_names(design, {name: [i] for i, name in enumerate(design.names)})
    located = [(*_locate(key, positions, design), key, value) for key, value in entries(prior)]
    taken = {int(column): -1 for curve in design.curves for column in curve.columns}
    blocks: list[tuple[Prior, list[int]]] = []
    covered: list[tuple[Prior, list[int]]] = []
    for rank, columns, key, value in sorted(located, key=lambda entry: entry[0]):
        for column in columns:
            if taken.get(column) == -1 and key != OTHERS:
                raise BayeslinError(f"{key!r} is part of a smooth, which learns its own prior.")
            if taken.get(column) == rank or (isinstance(key, tuple) and columns.count(column) > 1):
                raise BayeslinError(f"{design.names[column]!r} is given two priors.")
        columns = [column for column in columns if column not in taken]
        taken |= dict.fromkeys(columns, rank)
        covered.append((value, columns))
        if not isinstance(value, Flat) and (columns or not blocks):
            if not columns:
                raise BayeslinError(
                    f"The prior {value!r} covers nothing: a single prior is for the slopes, and "
                    f"there are none without a prior of their own. For the intercept, write "
                    f"prior={{'{INTERCEPT}': bl.Normal(mean, sd)}}."
                )
            noun = "slope" if key == OTHERS else "coefficient"
            value._check(len(columns), noun, design.intercept and 0 in columns)
            shared = [c for p, c in blocks if isinstance(value, LearntPrior) and p == value]
            if shared:
                shared[0].extend(columns)
            else:
                blocks.append((value, columns))
    bound = tuple((value, np.array(columns)) for value, columns in blocks)
    levels = terms_with_levels(design)
    bounds = Bounds.of(covered, design.names)
    return PriorBlocks(k, design.intercept, bound, levels, groups, bends, bounds)


def _bends(design: Design) -> tuple[ScaledPrior, ...]:
    found: list[ScaledPrior] = []
    for smooth, levels in itertools.groupby(design.curves, lambda curve: curve.smooth):
        curves = [curve for curve in levels if len(curve.bends)]
        if len(curves) * len(smooth.sides) > _OWN_SCALES:
            found.append(_shared_by(curves))
        else:
            found += [_shared_by([curve]) for curve in curves]
    if (n_scales := sum(prior.n_scales for prior in found)) > limits.SMOOTHS:
        counting = ", if a surface counts as two" if n_scales > len(found) else ""
        raise BayeslinError(
            f"The formula has {n_scales} curves that each learn their smoothness{counting}, and "
            f"the limit is {limits.SMOOTHS}. Write some as cr(x, df=4)."
        )
    return tuple(found)


def _shared_by(curves: list[Curve]) -> ScaledPrior:
    return ScaledPrior(
        np.concatenate([curve.bends for curve in curves]),
        np.hstack([curve.roughness for curve in curves]),
        np.hstack([curve.unseen_roughness for curve in curves]),
    )


def terms_with_levels(design: Design) -> tuple[Levels, ...]:
    if not isinstance(design, FormulaDesign):
        return ()
    categories = {factor.text for factor in design.categories}
    found = []
    for term, products in design.terms.items():
        factors = {text for product in products for text, _ in product}
        if factors & categories:
            found.append(Levels(design.term_columns[term], factors <= categories))
    return tuple(found)


def _bind_groups(prior: PriorSpec, design: Any) -> tuple[GroupPrior, ...]:
    """A prior on an sd goes by the name that `group_table` gives it."""
    given = prior.items() if isinstance(prior, Mapping) else ()
    left = {str(key).replace(" ", ""): (key, p) for key, p in given if isinstance(p, ScalePrior)}
    groups = []
    for grouping in design.groupings:
        terms = []
        column = itertools.count(1)
        for term in grouping.terms:
            slopes = design.varying(term.products)
            names = (*([INTERCEPT] if term.intercept else []), *slopes)
            columns = (*([0] if term.intercept else []), *(next(column) for _ in slopes))
            keys = (sd_name(name, grouping.name).replace(" ", "") for name in names)
            terms.append(
                Varying(columns, names, tuple(left.pop(key, (None, None))[1] for key in keys))
            )
        groups.append(GroupPrior(grouping.name, grouping.is_absorbed, tuple(terms)))
    for key, value in left.values():
        raise _misplaced(key, value, design)
    return tuple(groups)


def _misplaced(key: Key, prior: Any, design: Design) -> BayeslinError:
    """For a prior on an sd, under a name that is no group's sd."""
    if key in _NOISE_NAMES and key not in design.names:
        return BayeslinError(f"A prior on the noise sd goes apart: {_as_noise(prior)}.")
    names = key if isinstance(key, tuple) else (key,)
    if all(name == OTHERS or priors_for({name: prior}, design) for name in names):
        bind({key: Flat()}, design)  # which refuses any prior on a smooth
        subject = "The slopes are" if key == OTHERS else f"{key!r} is"
        flag = "" if key == OTHERS else f"{names[0]}="
        option = shlex.quote(f"{flag}normal(0, {prior.scale:g})")
        spreads = [name for name in sd_names(design) if name.startswith(f"sd({key} |")]
        varying = f" For how it varies between groups, name {spreads[0]!r}." if spreads else ""
        return BayeslinError(
            f"{subject} free to take either sign, and {prior!r} is a prior on an sd. Write "
            f"prior={{{key!r}: bl.Normal(0, {prior.scale:g})}} (--prior {option}). For the noise "
            f"sd, write {_as_noise(prior)}.{varying}"
        )
    known = [*sd_names(design), *shortened(design, design.names)]
    return BayeslinError(
        f"{prior!r} is a prior on a group's sd, and there is no {key!r}. "
        f"{suggestion(str(key), known)}"
    )


def _as_noise(prior: Any) -> str:
    option = shlex.quote(f"{type(prior).__name__.lower()}({prior.scale:g})")
    return f"noise=bl.{prior!r} (--noise {option})"


def sd_names(design: Any) -> list[str]:
    return [
        sd_name(name, group.name)
        for group in _bind_groups(None, design)
        for term in group.terms
        for name in term.names
    ]


def priors_for(priors: Mapping[str, Prior], design: Design) -> dict[str, Prior]:
    """The entries that cover something in this design."""
    names = [*design.names, *design.term_columns, *sd_names(design)]
    known = {name.replace(" ", "") for name in (*names, *shortened(design, names))}
    known |= {OTHERS} if design.slopes else set()
    return {key: prior for key, prior in priors.items() if key.replace(" ", "") in known}


def _locate(key: Key, positions: dict[str, list[int]], design: Design) -> tuple[int, list[int]]:
    """How general a key is, and the columns that it names."""
    if isinstance(key, tuple):
        return 0, [column for name in key for column in _locate(name, positions, design)[1]]
    if key == OTHERS:
        return 2, list(range(design.intercept, len(design.names)))
    terms = under_both_names(design, design.term_columns)
    for rank, known in enumerate([positions, terms]):
        if key in known:
            return rank, known[key]
    for rank, known in enumerate([positions, terms]):
        for name, columns in known.items():
            if name.replace(" ", "") == str(key).replace(" ", "").strip("`"):
                return rank, columns
    if key in _NOISE_NAMES:
        raise BayeslinError(
            f"The prior names {key!r}, which is not a coefficient. A prior on the noise sd goes "
            "apart, as in noise=bl.HalfNormal(1) (--noise 'halfnormal(1)')."
        )
    if key.replace(" ", "") in (name.replace(" ", "") for name in sd_names(design)):
        raise BayeslinError(f"{key} is positive, so its prior is HalfNormal or HalfCauchy.")
    hint = suggestion(str(key), shortened(design, [*design.term_columns, *design.names]))
    raise BayeslinError(f"The prior names {key!r}, which is not a coefficient or a term. {hint}")
