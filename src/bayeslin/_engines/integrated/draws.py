"""Draws of whole rows, given draws of the coefficients, σ and a node."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field

import numpy as np

from bayeslin._base.threads import spans
from bayeslin._base.values import Array
from bayeslin._engines.integrated.linear import Prepared
from bayeslin._engines.integrated.marginal import MarginalScales
from bayeslin._engines.integrated.nodes import Nodes
from bayeslin._engines.integrated.noise_law import NoiseLaw
from bayeslin._engines.integrated.scales import NOISE_SD, in_units
from bayeslin._engines.noise.correlation import Reached
from bayeslin._engines.query import Draws, Query

_DRAWN_VALUES = 1 << 22
# The correlation of a blurred draw with its node. Less would loosen its tie to the coefficients.
_KEPT = 0.95
_LEAST_BLURRED = 10  # draws


@dataclass(frozen=True, eq=False)
class NodeDraws(Draws):
    """Effects are drawn when they are asked for, from a seed, so that all batches share them."""

    nodes: Nodes
    node: Array
    seed: int
    reached: Reached = field(default_factory=dict)

    @property
    def is_serial(self) -> bool:
        return self.nodes.noise.correlation is not None

    @property
    def others(self) -> dict[str, Array]:
        marginal = self.nodes.marginal
        named = self.nodes.scales.named(self.nodes.points)
        at_nodes = np.array([values[self.node] for values, _ in named.values()])

        def by_name(relative: Array) -> dict[str, Array]:
            pairs = zip(named.items(), relative, strict=True)
            return {name: in_units(row, unit, self.noise_sd) for (name, (_, unit)), row in pairs}

        if not isinstance(marginal, MarginalScales) or not self.nodes.scales.size:
            return by_name(at_nodes)
        drawn = by_name(self._between_nodes(at_nodes))
        for name in drawn:
            if name != NOISE_SD or self.nodes.scales.has_sd:
                drawn[name] = marginal.smoothed(name, drawn[name], self._generator(name))
        return drawn

    def _between_nodes(self, values: Array) -> Array:
        """(parameters, draws), moved off the few nodes with their covariances kept (West 1993).

        Otherwise σ alone would order the draws of a node, and tie each sd to it too closely. What
        goes with σ is left as it is. The rest is shrunk, and blurred by as much as that took away.
        """
        if values.shape[1] < _LEAST_BLURRED:
            return values
        given = np.column_stack([np.ones(len(self.noise_sd)), self.noise_sd / self.noise_sd.max()])
        rest = values - np.linalg.lstsq(given, values.T, rcond=1e-9)[0].T @ given.T
        rest[np.ptp(values, axis=1) == 0] = 0
        root = np.asarray(np.linalg.qr(rest.T, mode="r")).T / np.sqrt(values.shape[1])
        blur = root @ self._generator("blur").standard_normal((root.shape[1], values.shape[1]))
        return np.asarray(values + (_KEPT - 1) * rest + np.sqrt(1 - _KEPT**2) * blur)

    def _generator(self, *key: object) -> np.random.Generator:
        digest = hashlib.blake2b("\0".join(map(str, key)).encode(), digest_size=16).digest()
        return np.random.default_rng([self.seed, int.from_bytes(digest)])

    def expected(self, query: Query) -> Array:
        if query.groups is None and query.series is None:
            return np.asarray(super().expected(query) + self._bends(query))
        rows = Prepared(self.nodes, query)
        result = self._fresh_effects(rows) + self._bends(query)
        average = self._generator("average").standard_normal(len(self.node)) * self.noise_sd
        for j in np.unique(self.node):
            at = rows[j]
            draws = np.flatnonzero(self.node == j)
            result[:, draws] += at.query.times(self.theta[draws].T) + at.offset[:, None]
            result[:, draws] += np.outer(at.average_sds, average[draws])
            if at.loads is None:
                continue
            rng = self._generator("node", j)
            n_effects = at.loads.shape[1]
            for some in (draws[span] for span in spans(len(draws), _DRAWN_VALUES // n_effects)):
                normals = rng.standard_normal((n_effects, len(some)))
                deviations = self.nodes.conditionals[j].deviations(normals)
                result[:, some] += at.loads @ deviations * self.noise_sd[some]
        return result

    def _bends(self, query: Query) -> Array | float:
        if query.bends is None:
            return 0.0
        sds = self.nodes.unseen_sds[self.node] * self.noise_sd[:, None]
        bends = self._generator("bends").standard_normal(sds.shape) * sds
        return np.asarray(query.bends @ bends.T)

    def _fresh_effects(self, rows: Prepared) -> Array:
        result = np.zeros((len(rows.query.x), len(self.node)))
        for k, Z in rows.fresh.items():
            assert rows.query.groups is not None
            chosen = np.flatnonzero(Z.any(axis=1))
            labels = rows.query.groups.labels[chosen, k].astype(str)
            distinct, codes = np.unique(labels, return_inverse=True)
            shape = len(self.node), Z.shape[1]
            normals = np.array(
                [self._generator(k, text).standard_normal(shape) for text in distinct]
            )
            u = np.einsum("sab,lsb->lsa", self.nodes.roots[self.node, k], normals)
            result[chosen] += np.einsum("ia,isa->is", Z[chosen], u[codes]) * self.noise_sd
        return result

    def noise(self, query: Query, rng: np.random.Generator) -> Array:
        """Each path goes on from where the batch before left it."""
        law = NoiseLaw.of(self.nodes, query)
        m = len(query.x)

        def by_draw(values: Array) -> Array:
            return np.asarray(np.broadcast_to(values, (m, len(self.nodes)))[:, self.node])

        errors = rng.standard_normal((m, len(self.node)))
        stretch = np.sqrt(by_draw(law.tails))
        if isinstance(law.df, np.ndarray):
            df = by_draw(law.df)
            stretch *= np.sqrt(df / rng.chisquare(df))
        errors *= stretch
        noise = self.nodes.noise
        if query.series is None or noise.correlation is None:
            errors *= np.sqrt(by_draw(law.state + law.own))
        else:
            points = self.nodes.points[:, noise.of_correlation]
            noise.correlation.walk(query.series, points, self.node, errors, self.reached)
            if law.own.any():
                errors += rng.standard_normal(errors.shape) * stretch * np.sqrt(by_draw(law.own))
        return np.asarray((errors * np.sqrt(by_draw(law.sizes)) * self.noise_sd).T)
