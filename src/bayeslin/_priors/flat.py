"""No prior knowledge."""

from dataclasses import dataclass

from bayeslin._priors.base import Prior


@dataclass(frozen=True, eq=False, repr=False)
class Flat(Prior):
    """No prior knowledge: a constant density. As `noise=`, a constant density on σ."""

    _family = "flat"
