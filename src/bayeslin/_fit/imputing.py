"""Residuals for censored rows, whose response is only a limit."""

from typing import Any

import numpy as np

from bayeslin._base.values import Array
from bayeslin._design.blocks import SIDES, Block
from bayeslin._engines.integrated.leave_out import sites_of
from bayeslin._engines.integrated.noise_law import NoiseLaw
from bayeslin._fit.queries import query_of
from bayeslin._fit.recipe import Model


def imputed(model: Model[Any], block: Block, residuals: Array) -> Array:
    """A censored row gets its pull, which under normal noise is the mean of its residual.

    The model is at one node.
    """
    if (sides := block.keys.get(SIDES)) is None:
        return residuals
    noise = np.ones(len(sides)) if block.weights is None else 1 / block.weights
    query = query_of(model, block, noise)
    nodes = model.solved.nodes
    sds = model.solved.noise_sd * np.sqrt(NoiseLaw.of(nodes, query).whitened)
    pulls = sites_of(nodes, 0, query, residuals[:, None] / sds, np.zeros(1)).pull
    return np.where(sides == 0, residuals, (sds * pulls)[:, 0])
