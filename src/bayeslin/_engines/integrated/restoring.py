"""What `to_arrays` gave → nodes and their posteriors, with no search and no integration."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayeslin._base.values import Array, shaped, unprefixed
from bayeslin._engines.integrated.density import given_at, scales_of
from bayeslin._engines.integrated.marginal import Estimates, MarginalScales
from bayeslin._engines.integrated.nodes import Nodes
from bayeslin._engines.integrated.peak import PeakPosterior
from bayeslin._engines.integrated.posterior import Drift, NodePosterior
from bayeslin._engines.integrated.scales import Scales
from bayeslin._engines.integrated.solve import with_estimates
from bayeslin._engines.sources.base import Source
from bayeslin._engines.sources.kept import Kept
from bayeslin._engines.system import Given


def restored_nodes(arrays: Mapping[str, Array], source: Source, scales: Scales) -> Nodes:
    """All but their θ. If the rows were needed, `source` gives only the model."""
    if kept := unprefixed("kept_", arrays):
        source = Kept.from_arrays(kept, source.plain, source.noise)
    weights = shaped(arrays["weights"], -1)
    points = shaped(arrays["points"], len(weights), scales.size)
    marginal: MarginalScales | Estimates = Estimates({}, bool(arrays.get("has_rival", False)))
    if "summaries" in arrays:
        marginal = MarginalScales.from_arrays(arrays, scales)
    thetas = np.zeros((len(weights), source.plain.priors.k))
    usual = shaped(arrays["usual"], scales.noise.size)
    return Nodes(source, scales, points, weights, thetas, marginal, usual)


def restored_posterior(
    arrays: Mapping[str, Array], source: Source, is_free: bool = False
) -> NodePosterior:
    nodes = restored_nodes(arrays, source, scales_of(source, None, is_free))
    J, k = nodes.thetas.shape
    if saved := unprefixed("given_", arrays):
        shapes = [J, k], [J, k, -1], [J], [J, k], [J, k], [J], [J]
        fields = zip(Given.__dataclass_fields__, shapes, strict=True)
        given = Given(*(shaped(saved[name], *shape) for name, shape in fields))
    else:
        given = given_at(nodes.source, nodes.scales, nodes.points)
    nodes = replace(nodes, thetas=given.theta)
    sds = shaped(arrays["sds"], J)
    df = float(arrays["df"])
    saved = unprefixed("drift_", arrays)
    drift = Drift.from_arrays(saved, given.root.shape[2]) if saved else None
    posterior = NodePosterior(nodes, given, sds, df, bool(arrays["has_edge"]), drift)
    if isinstance(nodes.marginal, Estimates):
        return with_estimates(posterior, nodes.marginal.has_rival)
    return posterior


def restored_peak(arrays: Mapping[str, Array], source: Source) -> PeakPosterior:
    best = restored_posterior(arrays, source, is_free=True)
    restricted = unprefixed("reml_", arrays)
    return PeakPosterior(
        best.at,
        best.given,
        best.sds,
        math.inf,
        drift=best.drift,
        nearby=restored_posterior(unprefixed("nearby_", arrays), source, is_free=True),
        steps=shaped(arrays["steps"], best.at.scales.size),
        noise_df=float(arrays["noise_df"]),
        log_likelihood=float(arrays.get("log_likelihood", math.nan)),
        restricted=restored_peak(restricted, source) if restricted else None,
    )
