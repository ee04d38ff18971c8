"""Any model with Gaussian priors, at the peak of its scales, for a sandwich to correct."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.integrated.leave_out import sites_of
from bayeslin._engines.integrated.linear import Linear, Prepared
from bayeslin._engines.integrated.noise_law import NoiseLaw, shared_noise
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._engines.query import Query
from bayeslin._engines.sandwich.least_squares import LeastSquares, Whitener
from bayeslin._linalg.system import Coordinates
from bayeslin._stats.moments import column_squares, gram_of


@dataclass(frozen=True, eq=False)
class AtNode(LeastSquares):
    joint: NodePosterior

    @classmethod
    def of_node(cls, joint: NodePosterior, sampling_weight: float | None) -> AtNode:
        root = joint.given.root[0]
        sd = float(joint.sds[0])
        return cls(joint, root, sd, joint.system.dof, sampling_weight)

    @cached_property
    def prior(self) -> Array | None:
        rows = self.joint.system.prior_rows(self.joint.given.penalty[0], self.sd)
        along = rows[:, :-1] @ self._white_root
        if self.joint.drift:  # the rows speak only for σ's part in it
            along = np.vstack([along, self.joint.drift.with_others.T])
        return gram_of(along) if len(along) else None

    @cached_property
    def _white_root(self) -> Array:
        """x times this is u. The squares of the rows' u, the priors and any drift add up to I."""
        if (drift := self.joint.drift) is None:
            return self.root
        drifts = np.column_stack([drift.with_sd, drift.with_others])
        return np.asarray(self.root - self.root @ drifts @ drifts.T)

    def _linear(self, query: Query) -> Linear:
        return Prepared(self.joint.nodes, query)[0]

    def whitened(self, query: Query) -> Array:
        return self._linear(query).query.times(self.root)

    def level_variances(self, query: Query) -> Array:
        return self._linear(query).variance

    def shared(self, query: Query) -> Array:
        return np.asarray(
            self._linear(query).covariance + next(shared_noise(self.joint.nodes, query))
        )

    def noise(self, query: Query) -> tuple[Array, Array | float, Array | float]:
        law = NoiseLaw.of(self.joint.nodes, query)
        df = np.ravel(np.minimum(law.df, self.dof))
        return law.squares[:, 0] / self.mean_weight, df, law.inflation(np.ones(1))[:, 0]

    def white_rows(self, query: Query, y: Array) -> list[tuple[Array, Array]]:
        """e and u of some fitted rows: whitened, reweighted, and less what their effects fit.

        Where θ drifts with σ, a row moves θ through σ as well. It then has a second e, which is
        its score for σ once θ follows, and a second u, which lies along that drift.
        """
        nodes = self.joint.nodes
        rows = self._linear(query)
        sds = np.sqrt(NoiseLaw.of(nodes, query).whitened)
        u = rows.query.times(self._white_root) / sds
        e = (y - rows.query.times(self.joint.theta) - rows.offset)[:, None] / (self.sd * sds)
        if not nodes.noise.is_reweighted:
            return [(e[:, 0], u)]
        variances = column_squares(u.T)[:, None] + rows.variance[:, None] / sds**2
        sites = sites_of(nodes, 0, query, e, variances)
        root = np.sqrt(sites.precision)
        white = [((sites.pull / root)[:, 0], u * root)]
        if (drift := self.joint.drift) and drift.log_sd_error and query.sides is not None:
            scores = drift.log_sd_error * sites.log_sd_scores(e, variances, query.sides[:, None])
            scores += sites.pull * rows.query.times(self.root @ drift.with_sd[:, None]) / sds
            root_n = np.sqrt(self.joint.system.moments.n)
            white.append((scores[:, 0] * root_n, np.tile(drift.with_sd / root_n, (len(y), 1))))
        return white

    def white_levels(self) -> tuple[Array, Array]:
        """e and u of one more row for each effect, which says that it is standard normal.

        With these, a cluster's cross-products are those under its whole covariance V.
        """
        nodes = self.joint.nodes
        regression = nodes.conditionals[0].regression
        standard = nodes.grouped.effects.standardised(nodes.roots[0], regression)
        e = (standard[:, -1] - standard[:, :-1] @ self.joint.theta) / self.sd
        return e, standard[:, :-1] @ self._white_root

    def of_white_rows(self) -> LeastSquares:
        """This fit, to be given blocks whose y is e, and whose X is u."""
        return _White(self.joint, self.root, 1.0, self.dof, None)


class _White(LeastSquares):
    def whitener(self, nested: object = None) -> Whitener:
        matrix = np.eye(self.rank, self.rank + 1, 1)
        return Whitener(Coordinates(False, np.zeros(self.rank + 1)), matrix, 1.0)
