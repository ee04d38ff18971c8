"""What a posterior would predict for one of its own rows, had it not seen that row.

Removing a share f of a row with weight w, leverage h and residual r multiplies the determinant of
the precision by 1 − fh, turns the residual into r/(1 − fh), and lowers the sum of squares by
fwr²/(1 − fh). That holds at each node of σ or τ, and also says how to reweight the nodes.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from bayeslin._base.values import EPS, Array
from bayeslin._inference.exact import ExactLaw
from bayeslin._inference.law import Query
from bayeslin._inference.quadrature import integrate, log_sum_exp
from bayeslin._inference.scales import Nodes
from bayeslin._inference.student import Df, t_cdf, t_logpdf
from bayeslin._stats.moments import column_squares

LEVERAGE_ONE = 1e-9  # closer to 1 than this is 1
_AT_THE_EDGE = 1e-9  # of a row's posterior on the outermost node


@dataclass(frozen=True, eq=False)
class Held:
    """Rows of the fit. y is measured from the coordinates' centre."""

    query: Query  # its noise is 1 / weight
    y: Array
    share: Array | None  # how much of each is left out: one copy, or all of a smaller count

    def __getitem__(self, rows: slice | Array) -> Held:
        return Held(
            self.query[rows], self.y[rows], None if self.share is None else self.share[rows]
        )

    @property
    def mass(self) -> Array:
        """What is left out: share × weight."""
        assert self.query.noise is not None
        return (1 if self.share is None else self.share) / self.query.noise


@dataclass(frozen=True, eq=False)
class Forecast:
    """For each row, a mixture: y less each component's centre is `residual`. Columns are nodes."""

    log_weights: Array | None  # normalised; None for a single node
    residual: Array
    square: Array
    df: Df

    def scores(self, with_cdf: bool) -> list[Array]:
        """The mean residual, the log density at y, and, if asked for, the cdf at y."""
        z = self.residual / np.sqrt(self.square)
        logs = t_logpdf(self.df, z) - np.log(self.square) / 2
        averaged = [self.residual, t_cdf(self.df, z)] if with_cdf else [self.residual]
        if self.log_weights is None:
            residual, *cdf = (values[:, 0] for values in averaged)
            return [residual, logs[:, 0], *cdf]
        weights = np.exp(self.log_weights)
        residual, *cdf = (np.einsum("ij,ij->i", values, weights) for values in averaged)
        return [residual, log_sum_exp(logs + self.log_weights), *cdf]


class _Removal:
    """Leverage and residual as least squares plus what the prior holds back.

    On wide data least squares has leverage 1 and no residual. Subtracting would lose the rest.
    """

    def __init__(self, law: ExactLaw, held: Held) -> None:
        self.law, self.held = law, held
        spectrum, along = law.scales.spectrum, held.query.times(law.basis)
        flat = along.shape[1] - len(spectrum.s)
        self.unit = along[:, flat:] / spectrum.s
        self.flat_slack = 1 - held.mass * column_squares(along[:, :flat].T)
        self.slack, self.residual = self.flat_slack, held.y - held.query.times(law.theta)
        if len(spectrum.s):
            self.slack = self.slack - held.mass * column_squares(self.unit.T)
            self.residual += self.unit @ (spectrum.s * law.mean_shift - spectrum.b)
            is_fitted = np.abs(self.slack) < LEVERAGE_ONE
            self.slack[is_fitted] = self.residual[is_fitted | (spectrum.rss == 0)] = 0

    def at(self, nodes: Nodes) -> tuple[Array, Forecast]:
        """The log density of each node without each row, up to a constant; and the forecast."""
        spectrum, held, mass = self.law.scales.spectrum, self.held, self.held.mass[:, None]
        slack, residual = self.slack[:, None], self.residual[:, None]
        if len(spectrum.s):
            withheld = nodes.ratio / (nodes.ratio + spectrum.s[:, None] ** 2)
            slack = np.maximum(slack + mass * (self.unit**2 @ withheld), 1e-300)
            residual = residual + (self.unit * spectrum.b) @ withheld
        share = 1.0 if held.share is None else held.share[:, None]
        error, noise = residual / slack, nodes.prior * nodes.ratio
        squares = nodes.squares - mass * residual * error
        if not isinstance(self.law.scales.noise, float):
            squares = np.maximum(squares, EPS * nodes.squares)
        df: Df = nodes.df if nodes.df == math.inf else nodes.df - share
        variance = noise if nodes.df == math.inf else squares / df
        square = variance / mass * (1 / slack + (share - 1))
        forecast = Forecast(None, error, square, df)
        if self.law.size == 1:
            return np.zeros((1, 1)), forecast
        if nodes.df == math.inf:
            misfit = squares / noise - share * np.log(noise)
        else:
            misfit = df * np.log(squares)
        return nodes.log_rest - (misfit + np.log(slack)) / 2, forecast


@np.errstate(all="ignore")  # rows with no answer are set to NaN at the end
def leave_out_exactly(law: ExactLaw, held: Held, with_cdf: bool) -> list[Array]:
    """`Forecast.scores` for each row."""
    removal = _Removal(law, held)
    logs, forecast = removal.at(law.nodes)
    is_defined = (removal.flat_slack > LEVERAGE_ONE) & (np.ravel(forecast.df) > 0)
    if law.size > 1:
        logs += np.log(law.weights) - law.nodes.log_density  # the nodes' spacing
        forecast = replace(forecast, log_weights=logs - log_sum_exp(logs)[:, None])
    scores = forecast.scores(with_cdf)
    if forecast.log_weights is not None:
        is_cut_off = forecast.log_weights[:, [0, -1]].max(axis=1) > math.log(_AT_THE_EDGE)
        for row in np.flatnonzero(is_cut_off & is_defined):
            redone = _afresh(law, held[row : row + 1]).scores(with_cdf)
            for values, value in zip(scores, redone, strict=True):
                values[row] = value[0]
    if is_defined.all():
        return scores
    return [np.where(is_defined, values, np.nan) for values in scores]


def _afresh(law: ExactLaw, row: Held) -> Forecast:
    """Without a gross outlier, σ or τ may lie where the full posterior has no nodes."""
    removal = _Removal(law, row)

    def log_integrands(t: Array) -> Array:
        """The density of the other rows, and that times the density of this one."""
        nodes = law.scales.at(t)
        return np.fmax([removal.at(nodes)[0][0], nodes.log_density], -np.inf)

    t, log_weights, _ = integrate(log_integrands, *law.scales.bounds())
    return replace(removal.at(law.scales.at(t))[1], log_weights=log_weights[None])
