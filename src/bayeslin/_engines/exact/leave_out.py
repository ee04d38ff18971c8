"""What a posterior would predict for one of its own rows, had it not seen that row.

Removing a share f of a row with weight w, leverage h and residual r multiplies the determinant of
the precision by 1 − fh, turns the residual into r/(1 − fh), and lowers the sum of squares by
fwr²/(1 − fh). That holds at each node of σ or τ, and also says how to reweight the nodes.
"""

import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from bayeslin._base.values import EPS, Array
from bayeslin._engines.exact.scales import ScaleNodes, ScalePosterior
from bayeslin._engines.query import LEVERAGE_ONE, Forecast, HeldOut
from bayeslin._linalg.quadrature import integrate, log_sum_exp
from bayeslin._linalg.student import Df
from bayeslin._stats.moments import column_squares

_ALIKE = 2e-3  # in a log density, between nodes
_AT_THE_EDGE = 1e-9  # of a row's posterior on the outermost node


class Spectral(Protocol):
    """What is needed of the posterior: a mixture over nodes, in one basis."""

    theta: Array
    basis: Array
    scales: ScalePosterior
    scale_nodes: ScaleNodes
    weights: Array

    @property
    def mean_shift(self) -> Array: ...


class _Removal:
    """Leverage and residual as least squares plus what the prior holds back.

    On wide data least squares has leverage 1 and no residual. Subtracting would lose the rest.
    """

    def __init__(self, joint: Spectral, held: HeldOut) -> None:
        self.joint, self.held = joint, held
        spectrum = joint.scales.spectrum
        along = held.query.times(joint.basis)
        flat = along.shape[1] - len(spectrum.s)
        self.unit = along[:, flat:]
        self.unit /= spectrum.s
        self.unit_squares = np.square(self.unit)
        self.flat_slack = 1 - held.mass * column_squares(along[:, :flat].T)
        self.slack = self.flat_slack
        self.residual = held.y - held.query.times(joint.theta)
        if len(spectrum.s):
            self.slack = self.slack - held.mass * (self.unit_squares @ np.ones(len(spectrum.s)))
            self.residual += self.unit @ (spectrum.s * joint.mean_shift - spectrum.b)
            is_fitted = np.abs(self.slack) < LEVERAGE_ONE
            self.slack[is_fitted] = self.residual[is_fitted | (spectrum.rss == 0)] = 0

    def at(self, nodes: ScaleNodes) -> tuple[Array, Forecast]:
        """The log density of each node without each row, up to a constant; and the forecast."""
        spectrum = self.joint.scales.spectrum
        held = self.held
        mass = self.held.mass[:, None]
        slack = self.slack[:, None]
        residual = self.residual[:, None]
        if len(spectrum.s):
            withheld = nodes.ratio / (nodes.ratio + spectrum.s[:, None] ** 2)
            slack = np.maximum(slack + mass * (self.unit_squares @ withheld), 1e-300)
            residual = residual + self.unit @ (spectrum.b[:, None] * withheld)
        share = 1.0 if held.share is None else held.share[:, None]
        error, noise = residual / slack, nodes.prior * nodes.ratio
        squares = nodes.squares - mass * residual * error
        if not isinstance(self.joint.scales.noise, float):
            squares = np.maximum(squares, EPS * nodes.squares)
        df: Df = nodes.df if nodes.df == math.inf else nodes.df - share
        variance = noise if nodes.df == math.inf else squares / df
        square = variance / mass * (1 / slack + (share - 1))
        forecast = Forecast(None, error, square, df)
        if len(nodes.ratio) == 1:
            return np.zeros((1, 1)), forecast
        if nodes.df == math.inf:
            misfit = squares / noise - share * np.log(noise)
        else:
            misfit = df * np.log(squares)
        return nodes.log_rest - (misfit + np.log(slack)) / 2, forecast

    def one_for_all(self) -> ScaleNodes | None:
        """The average node, if many rows leave these forecasts nearly the same at every node.

        What is lost is of the order of the square of their differences.
        """
        nodes = self.joint.scale_nodes
        weights = self.joint.weights
        spectrum = self.joint.scales.spectrum
        if len(weights) == 1 or not len(spectrum.s) or not len(self.slack):
            return None
        ratio, squares, variance = (
            weights @ v for v in (nodes.ratio, nodes.squares, nodes.prior * nodes.ratio)
        )
        by_node = nodes.ratio[:, None] / (nodes.ratio[:, None] + spectrum.s**2)
        # How far each node's share of what the prior withholds lies from the average node's.
        withheld = np.sqrt(weights @ (by_node - ratio / (ratio + spectrum.s**2)) ** 2)
        slack = self.slack.min()
        mass = self.held.mass.max()
        size = 1 + np.abs(self.residual).max() * math.sqrt(mass / variance) / slack
        moved = np.linalg.norm(withheld * spectrum.b) * math.sqrt((1 - slack) / variance)
        spread = math.sqrt(weights @ (nodes.prior * nodes.ratio / variance - 1) ** 2)
        if not (
            slack > 0.5
            and size * moved + size**2 * (spread + withheld.max() * (1 - slack)) < _ALIKE
        ):
            return None
        one = np.ones(1)
        return ScaleNodes(ratio * one, variance / ratio * one, squares * one, 0 * one, nodes.df)


@np.errstate(all="ignore")  # rows with no answer are set to NaN at the end
def leave_out_exactly(joint: Spectral, held: HeldOut, with_cdf: bool) -> tuple[list[Array], int]:
    removal = _Removal(joint, held)
    nodes = removal.one_for_all() or joint.scale_nodes
    logs, forecast = removal.at(nodes)
    is_defined = (removal.flat_slack > LEVERAGE_ONE) & (np.ravel(forecast.df) > 0)
    if len(nodes.ratio) > 1:
        logs += np.log(joint.weights) - joint.scale_nodes.log_density  # the nodes' spacing
        forecast = replace(forecast, log_weights=logs - log_sum_exp(logs)[:, None])
    scores = forecast.scores(with_cdf)
    if forecast.log_weights is not None:
        is_cut_off = forecast.log_weights[:, [0, -1]].max(axis=1) > math.log(_AT_THE_EDGE)
        for row in np.flatnonzero(is_cut_off & is_defined):
            redone = _afresh(joint, held[row : row + 1]).scores(with_cdf)
            for values, value in zip(scores, redone, strict=True):
                values[row] = value[0]
    if is_defined.all():
        return scores, 0
    return [np.where(is_defined, values, np.nan) for values in scores], 0


def _afresh(joint: Spectral, row: HeldOut) -> Forecast:
    """Without a gross outlier, σ or τ may lie where the full posterior has no nodes."""
    removal = _Removal(joint, row)

    def log_integrands(t: Array) -> Array:
        """The density of the other rows, and that times the density of this one."""
        nodes = joint.scales.at(t)
        return np.fmax([removal.at(nodes)[0][0], nodes.log_density], -np.inf)

    t, log_weights, _ = integrate(log_integrands, *joint.scales.bounds())
    return replace(removal.at(joint.scales.at(t))[1], log_weights=log_weights[None])
