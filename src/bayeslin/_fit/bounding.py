"""A posterior's mode within bounds. Under flat priors, that is bounded least squares."""

from dataclasses import replace

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.bounded import BoundedBlock
from bayeslin._engines.integrated.reduced import reduced_at
from bayeslin._engines.integrated.solve import at_peak
from bayeslin._engines.penalised.bounded import bounded_mode
from bayeslin._engines.sources.base import Source
from bayeslin._fit.estimators import Solution, shrunk
from bayeslin._fit.penalising import held_at
from bayeslin._fit.recipe import Problem
from bayeslin._fit.sourcing import source_of
from bayeslin._linalg.gaussian import GaussianPrior, joined
from bayeslin._linalg.system import System


def mode_within_bounds(problem: Problem) -> Solution | None:
    """The scales are held at their peak. None if no bounded column has an estimate."""
    source = source_of(problem)
    priors = problem.priors
    if problem.is_plain and source.noise.sd is None:  # only flat priors come here, so any σ will do
        source = Source(source.plain, replace(source.noise, sd=1.0))
    joint = at_peak(source)
    sd = float(joint.sds[0])
    laplace = joined([part for _, part in priors.stated("laplace")]) or GaussianPrior.on_nothing()
    if (block := BoundedBlock.of(priors, joint.coordinates)) is None:
        return None
    columns = np.append(laplace.columns, block.columns)
    flat = reduced_at(joint, 0, columns)
    theta = flat.theta(columns, bounded_mode(flat, block, laplace, sd))
    if not problem.is_plain:
        return held_at(joint, theta)
    is_held = (theta[block.columns] == block.lower) | (theta[block.columns] == block.upper)
    is_out = theta[laplace.columns] == laplace.mean
    held = np.append(block.columns[is_held], laplace.columns[is_out])
    free = np.setdiff1d(joint.system.estimated, held)
    effective = _hat_trace(source.plain.system, priors.gaussian, free, sd)
    return shrunk(problem.stats, joint.coordinates, theta, effective)


def _hat_trace(system: System, normal: GaussianPrior | None, free: Array, sd: float) -> float:
    """The effective number of the free coefficients."""
    if normal is None:
        return len(free)
    X = system.matrix[:, :-1]
    basis = np.linalg.qr(np.vstack([X, sd * normal.as_rows(X.shape[1])[:, :-1]])[:, free])[0]
    return float(np.sum(basis[: len(X)] ** 2))
