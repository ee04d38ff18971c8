"""Fit a noise model by repeated weighted passes, and approximate the posterior around the result.

Each pass gives weighted statistics, whose exact posterior is an EM step for θ. The same pass gives
the curvature that EM ignores. That turns the step into a Newton step in θ and η together, and at
the end into their joint covariance.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._engines.exact.solve import GaussianPosterior, solve_by_spectrum, solve_exact
from bayeslin._engines.reweighted.one_pass import Point, Sums
from bayeslin._engines.reweighted.posterior import ReweightedPosterior, Standardiser
from bayeslin._engines.reweighted.sensitivity import Sensitivity
from bayeslin._linalg.gaussian import joined
from bayeslin._linalg.system import System
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments, upper

DF_SHAPE, DF_RATE = 2.0, 0.1  # the Gamma prior on learnt degrees of freedom, cut below at 1
SPREAD_SD = 5.0  # the prior sd of the change in log σ for one sd of a spread column
INDICATOR_SD = 2.5  # the same, from 0 to 1 in a column of those
_MOST_PASSES = 300
_WORTH_MORE_PASSES = 0.02  # if no log σ is less sure than this, the peak tells all
_MOST_SKEW = 0.5  # in sds; a first-order correction that is larger cannot be believed
_LEAST_CURVATURE = 0.1  # as a share of the curvature that EM assumes


@dataclass(frozen=True, eq=False)
class Step:
    point: Point  # after the step
    size: float  # in posterior sds
    direction: Array
    is_newton: bool
    curvature: Array  # in u and η, where θ moves by point.root·u


@dataclass(frozen=True, eq=False)
class NoiseFit:
    moments: Moments  # of the rows with the user's own weights
    priors: PriorBlocks
    df: float | None
    standardiser: Standardiser

    def start(self) -> Point:
        """The fit with plain Gaussian noise."""
        joint = solve_exact(self.moments, self.priors, None)
        if joint.noise_sd == 0:
            raise BayeslinError("The model fits the rows exactly, so there is no noise to model.")
        eta = np.zeros(1 + len(self.standardiser.centre) + (self.df is None))
        eta[0] = math.log(joint.noise_sd)
        if self.df is None:
            eta[-1] = math.log(4)
        return Point(joint.coordinates, joint.theta, _root(joint), eta, self.df)

    def converge(
        self, point: Point, one_pass: Callable[[Point], Sums], error: float
    ) -> tuple[Step, Sums]:
        """Until the error that is left, in posterior sds, is below `error`."""
        rate, last = 1.0, None
        for passes in range(_MOST_PASSES):
            sums = one_pass(point)
            step = self._step(point, sums, rate)
            # What a Newton step leaves: the square of its size, and the lag in v.
            n = sums.weighted.n
            left = step.size * (
                len(point.theta) / n + step.size / math.sqrt(n) if step.is_newton else 1
            )
            if left < (error if passes < 50 else 0.01):  # by then, rounding is what is left
                return step, sums
            is_swinging = (
                last is not None
                and step.direction @ last.direction < -0.7 * last.direction @ last.direction
            )
            rate, point, last = (
                max(rate / 2, 0.05) if is_swinging else min(1.0, rate * 1.2),
                step.point,
                step,
            )
            usual = sums.weighted.scales(centred=False)[-1] * math.sqrt(n / sums.weighted.weight)
            rounding = 1e-13 * max(usual, abs(self.moments.origin[-1]))
            if math.exp(point.eta[0]) <= rounding:
                break
        raise BayeslinError(
            "The noise model did not settle. That happens when many rows can be fitted exactly, as "
            "with a response that is mostly one value: use a simpler spread formula, or a larger "
            "df. It also happens beside a fill value such as 1e36: make that a missing value."
        )

    def _recentred(self, moments: Moments) -> Moments:
        """With the plain fit's origin, so that θ means the same in every pass."""
        origin = self.moments.origin
        return replace(moments, origin=origin, offset=moments.origin - origin + moments.offset)

    def _factor(self, moments: Moments) -> Array:
        """Of the cross-products of the rows x that multiply θ."""
        return System.of(
            self._recentred(moments), self.priors.intercept, self.priors.has_flat_intercept
        ).matrix[:, :-1]

    def _inner(self, point: Point, sums: Sums) -> tuple[GaussianPosterior, float]:
        """θ's posterior given the weights; and the prior's share in the gradient in log σ."""
        weighted = self._recentred(sums.weighted)
        if (unit := joined([part for _, part in self.priors.learnt(self.moments)])) is None:
            return solve_exact(weighted, self.priors, 1.0), 0.0
        unit = replace(unit, root=unit.root * math.exp(point.eta[0]))
        joint = solve_by_spectrum(weighted, self.priors, 1.0, unit)
        return joint, float(joint.weights @ np.tanh(np.log(joint.nodes.prior) / 2))

    def _with_priors(self, point: Point, sums: Sums) -> tuple[Array, Array, Array]:
        """The gradient, curvature and cross terms in η, priors included."""
        gradient, curvature, cross = sums.gradient.copy(), sums.curvature.copy(), sums.cross.copy()
        slopes = np.arange(1, len(point.gamma))
        share, scale = self.standardiser.centre, self.standardiser.scale
        is_indicator = np.isclose(scale**2, share * (1 - share), 1e-9, 0)
        precision = np.where(is_indicator, INDICATOR_SD * scale, SPREAD_SD) ** -2
        gradient[slopes] -= point.gamma[slopes] * precision
        curvature[slopes, slopes] += precision
        if self.df is None:  # from ν to log(ν − 1)
            nu, stretch = point.nu, point.nu - 1
            slope = stretch * (gradient[-1] + (DF_SHAPE - 1) / nu - DF_RATE)
            curvature[-1, -1] += (DF_SHAPE - 1) / nu**2
            curvature[-1] *= stretch
            curvature[:, -1] *= stretch
            cross[:, -1] *= stretch
            gradient[-1], curvature[-1, -1] = slope + 1, curvature[-1, -1] - slope
        return gradient, curvature, cross

    def _step(self, point: Point, sums: Sums, rate: float) -> Step:
        inner, prior_slope = self._inner(point, sums)
        gradient, curvature, cross = self._with_priors(point, sums)
        gradient[0] += prior_slope
        root, em_step = _root(inner), inner.theta - point.theta
        weighted, excess = self._factor(sums.weighted), self._factor(sums.excess)
        along, mixed, j = excess @ root, root.T @ cross, root.shape[1]
        joint = np.block([[np.eye(j) - along.T @ along, mixed], [mixed.T, curvature]])
        solution, is_newton = _safe_solve(
            joint, np.append(along.T @ (excess @ em_step), gradient - em_step @ cross), j
        )
        theta_step, eta_step = em_step + root @ solution[:j], solution[j:]

        def stride(theta_step: Array, eta_step: Array) -> float:
            """How far the step goes, where 1 is as far as a quadratic can be trusted."""
            shift = np.linalg.norm(weighted @ theta_step) / math.sqrt(sums.weighted.n)
            reach = np.abs(eta_step[: len(sums.reach)]) * sums.reach
            return float(max(2 * shift, np.linalg.norm(eta_step), reach.max() / 2))

        if stride(theta_step, eta_step) > 1:  # far from the answer: EM is slower, but safe
            theta_step, eta_step, is_newton = em_step, _safe_solve(curvature, gradient, 0)[0], False
            eta_step /= max(1, stride(0 * em_step, eta_step))
        direction = np.append(
            weighted @ theta_step, eta_step * np.sqrt(np.abs(curvature.diagonal()))
        )
        moved = Point(
            inner.coordinates,
            point.theta + rate * theta_step,
            root,
            point.eta + rate * eta_step,
            self.df,
        )
        return Step(
            moved, float(np.linalg.norm(direction)), direction, is_newton and rate == 1, joint
        )

    def _nearby(
        self, point: Point, one_pass: Callable[[Point], Sums], eta_root: Array
    ) -> tuple[Array, Sensitivity]:
        """What small moves in η show: its skew, and how θ's covariance depends on it.

        η's mean is its mode plus V times the first result, which is −½∇ tr(V·curvature).
        """
        covariance = eta_root @ eta_root.T

        def measure(move: Array) -> tuple[float, Array]:
            moved = replace(point, eta=point.eta + move, moved=move[: len(point.gamma)])
            sums = one_pass(moved)
            along = self._factor(sums.weighted) @ point.root
            return float(np.sum(covariance * self._with_priors(moved, sums)[1])), along.T @ along

        sizes = 1e-5 * np.minimum(np.sqrt(covariance.diagonal()), 1)
        trace, precision = measure(0 * point.eta)
        traces, precisions = map(np.array, zip(*map(measure, np.diag(sizes)), strict=True))
        slopes = (precision - precisions) / (2 * sizes[:, None, None])
        return (trace - traces) / (2 * sizes), Sensitivity(
            point.gamma, point.root, slopes[: len(point.gamma)]
        )

    def posterior(
        self, step: Step, sums: Sums, one_pass: Callable[[Point], Sums]
    ) -> ReweightedPosterior:
        point, j, k = step.point, step.point.root.shape[1], len(step.point.theta)
        scale = np.append(np.ones(j), np.abs(step.curvature.diagonal()[j:]) ** -0.5)
        values, vectors = np.linalg.eigh(step.curvature * np.outer(scale, scale))
        root = scale[:, None] * vectors / np.sqrt(np.maximum(np.abs(values), 1e-3))
        root = np.vstack([point.root @ root[:j], root[j:]])
        # The sd of log σ where each spread column is at its most extreme.
        log_sd_error = np.linalg.norm(root[k : k + len(sums.reach)], axis=1) * sums.reach
        centre, sensitivity = np.append(point.theta, point.eta), None
        if log_sd_error.max() > _WORTH_MORE_PASSES:
            skew, sensitivity = self._nearby(point, one_pass, root[k:])
            in_sds = root[k:].T @ skew
            centre += root @ in_sds / max(1, np.linalg.norm(in_sds) / _MOST_SKEW)
        return ReweightedPosterior(
            point.coordinates,
            centre[:k],
            centre[k:],
            root,
            self.df,
            log_sd_error,
            sensitivity,
            self.standardiser,
            sums.discounted,
            sums.n_discounted,
        )


def _root(joint: GaussianPosterior) -> Array:
    root = joint.covariance_root(np.eye(len(joint.theta)))
    return root if root.shape[1] <= len(root) else upper(root.T).T


def _safe_solve(curvature: Array, gradient: Array, n_unit: int) -> tuple[Array, bool]:
    """Newton's step, with weak or negative curvature raised; and whether none had to be.

    The first `n_unit` variables are already in units of their sd.
    """
    scale = np.append(np.ones(n_unit), (np.abs(curvature.diagonal()[n_unit:]) + 1e-6) ** -0.5)
    values, vectors = np.linalg.eigh(curvature * np.outer(scale, scale))
    floor = _LEAST_CURVATURE if values[0] < 0 else _LEAST_CURVATURE**3
    return scale * (
        vectors @ ((scale * gradient) @ vectors / np.maximum(np.abs(values), floor))
    ), bool(values[0] > floor)
