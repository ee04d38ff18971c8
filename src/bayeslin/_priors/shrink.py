"""Ridge with a learnt strength."""

from bayeslin._priors.base import LearntPrior


class Shrink(LearntPrior):
    """Pull the slopes towards zero, by an amount that is learnt from the data.

    With its d columns scaled to unit sd, wⱼ ~ N(0, σ²τ²/d) and τ ~ half-Cauchy(0, 1).
    """

    _family = "shrink"
