"""From the tilted sums of some cells to draws of their averages, in the response's own units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin._analysis.answers.averages import Totals
from bayeslin._base.values import Array
from bayeslin._design.logarithm import Logarithm
from bayeslin._engines.integrated.draws import NodeDraws
from bayeslin._engines.query import Draws
from bayeslin._fit.recipe import Model
from bayeslin._fit.unexplained import Unexplained, noise_sd_of
from bayeslin._results.answers.quantities import Drawn, Linear


@dataclass(frozen=True, eq=False)
class TiltedCells:
    """Each cell's average is its mean, times its growth if it is a slope."""

    totals: Totals  # of the linear quantities by which the log of a mean, or a growth, moves
    bases: Array  # the cell that has each one's mean: itself, or for a slope the question before
    means: Array
    growths: Array
    variances: Unexplained

    @staticmethod
    @np.errstate(invalid="ignore")  # an infinite slope becomes NaN
    def of(model: Model[Any], totals: Totals, is_slope: Array) -> "TiltedCells":
        weights = model.solved.nodes.weights if model.solved.nodes else np.ones(1)
        places = {cell: i for i, cell in enumerate(totals.sums)}
        bases = np.array(
            [places[c._replace(question=c.question - int(is_slope[c.question]))] for c in places]
        )
        sums = np.array(list(totals.sums.values()))
        n_nodes = len(weights)
        shares, x, w, noise, fresh = np.hsplit(sums, [1, -2 * n_nodes - 1, -2 * n_nodes, -n_nodes])
        are_slopes = (bases != np.arange(len(bases)))[:, None]
        growths = w / w[bases]
        rows = (x - np.where(are_slopes, growths * x[bases], 0)) / w[bases]
        linear = dict(zip(places, np.hstack([shares, shares * rows]), strict=True))
        variances = Unexplained(noise / w[bases], fresh / w[bases], weights)
        means = (w[bases] / shares)[:, 0]
        return TiltedCells(replace(totals, sums=linear), bases, means, growths[:, 0], variances)

    @np.errstate(all="ignore")
    def averaged(self, logarithm: Logarithm, cells: Linear, weights: Any) -> Drawn:
        """`cells` are the linear quantities of `totals`, and `weights` sums them into answers."""
        rate = logarithm.rate
        parameters = cells.parameters()
        is_slope = self.bases != np.arange(len(self.bases))
        moves = rate * (cells.draws(parameters) - cells.mean[:, None])
        logs = moves[self.bases]
        if parameters is not None:
            logs += rate**2 * self._variance_moves(cells.model, parameters) / 2
        values = self.means[:, None] * np.exp(logs)
        values[is_slope] *= self.growths[is_slope, None] + moves[is_slope]
        shifts = np.where(is_slope, 0, logarithm.shift)
        centre = self.means * self.growths - shifts + 0 * cells.mean
        return Drawn.about(weights @ centre, weights @ (values - shifts[:, None]))

    def _variance_moves(self, model: Model[Any], parameters: Draws) -> Array:
        """(cells, draws): what is left to chance in each draw, less its typical variance."""
        left = self.variances
        size = len(parameters.noise_sd)
        node = parameters.node if isinstance(parameters, NodeDraws) else np.zeros(size, int)
        fresh = left.fresh[:, node]
        if len(left.weights) == 1 and model.priors.pools:
            # The groups' variance is held at its peak, but is known only as well as a χ² says.
            sizes = model.solved.nodes.grouped.layout.sizes
            df = min(n for n, g in zip(sizes, model.priors.groups, strict=True) if g.terms) - 1
            fresh = fresh * df / np.random.default_rng(1).chisquare(df, size)
        typical = noise_sd_of(model) ** 2 * left.typical(left.noise + left.fresh)
        return np.asarray(parameters.noise_sd**2 * (left.noise[:, node] + fresh) - typical[:, None])
