"""No prior knowledge."""

from bayeslin._priors.base import Prior


class Flat(Prior):
    """No prior knowledge: a constant density. As `noise=`, a constant density on σ."""

    _family = "flat"
