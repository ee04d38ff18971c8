"""The one law that answers are read from, whether a fit is a posterior or an estimate."""

from typing import Any, cast

import numpy as np

from bayeslin._engines.joint import JointPosterior
from bayeslin._fit.pipeline import solve
from bayeslin._fit.recipe import Model, Recipe
from bayeslin._priors.flat import Flat


def joint_of(model: Model[Any]) -> JointPosterior | None:
    """The posterior, or the one that has an estimate's classical intervals. None if shrunk."""
    solved = model.solved
    if isinstance(solved, JointPosterior):
        return solved
    if solved.stderr is None:
        return None
    if solved.sandwich or (solved.nodes and solved.nodes.scales.size):
        return cast(JointPosterior, solved.joint)
    if np.isnan(solved.stderr).all():
        return None
    joint: JointPosterior = solve(Recipe("bayes", Flat(), model.recipe.noise), model.stats).solved
    return joint
