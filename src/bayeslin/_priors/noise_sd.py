"""What may be said of one noise sd."""

from typing import TypeAlias

from bayeslin._priors.base import ScalePrior
from bayeslin._priors.flat import Flat

# Known; or with a prior, where None is p(σ) ∝ 1/σ.
NoiseSd: TypeAlias = float | ScalePrior | Flat | None
