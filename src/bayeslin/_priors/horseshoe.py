"""A prior for a few strong slopes among many."""

from bayeslin._priors.base import LearntPrior


class Horseshoe(LearntPrior):
    """Leave strong slopes alone, and pull the others hard towards zero.

    On its d columns of unit sd, wⱼ ~ N(0, σ²τ²κⱼ²/d), with τ and each κⱼ half-Cauchy(0, 1).
    """

    _family = "horseshoe"
