"""The reduced system: what the rows say of some columns at a node, once all else is integrated out.

Samplers and penalties work on it, and so need to know nothing of groups, curves or noise.
"""

from dataclasses import replace

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.integrated.posterior import NodePosterior
from bayeslin._engines.sources.base import Whitened
from bayeslin._linalg.elimination import Elimination, eliminate_again
from bayeslin._stats.moments import upper


def reduced_at(
    joint: NodePosterior, node: int, columns: Array, whitened: Whitened | None = None
) -> Elimination:
    """Whatever prior `columns` had in `joint` is left out. `whitened` may be other rows."""
    nodes, system = joint.nodes, joint.system
    whitened = whitened or nodes.whitened(node)
    (factor,), _ = whitened.rows.factors(nodes.roots[node, None])
    whitened.rows.forget()
    priors = system.prior_rows(joint.given.penalty[node], joint.sds[node])
    rows = np.vstack([factor, priors[~priors[:, columns].any(axis=1)]])
    triangle = replace(nodes.source.plain.system, matrix=upper(rows), max_rank=len(rows))
    return eliminate_again(triangle, columns, system.coordinates)
