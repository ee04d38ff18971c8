"""Noise that carries over from one time to the next.

With a share s of it each row's own, rows k steps apart have the correlation (1 − s)·ρᵏ. The whole
has the variance σ²/((1 − s)(1 − ρ²) + s). So σ is what one step adds if s is 0, and is the sd of
all the noise if s is 1.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._engines.noise.clock import Clock
from bayeslin._engines.noise.markov import Markov
from bayeslin._noise.base import Serial


class AR1(Serial):
    """Noise that is k steps apart has correlation ρᵏ, and ρ is learnt.

    Forecasts start from the last residuals of their series. `noise_sd` is what one step adds.

    Args:
        time: The column of numbers or dates. None is the rows' order, which new rows continue.
        by: The column that names each series, if there are several; or columns, as in "a:b".
        nugget: Whether a learnt share of the noise is each row's own, and does not carry on. None
            means yes if the times are irregular.

    >>> rows = {"t": range(12), "y": [3, 5, 6, 6, 5, 4, 4, 6, 9, 11, 11, 10]}
    >>> fit = bl.fit("y ~ t", rows, noise=bl.AR1(time="t"))
    >>> fit.noise_table()["mean"].round(1).to_dict()
    {'rho': 0.8}
    >>> fit.predict({"t": [12, 13]}).round(1)
    array([10.7, 11.3])
    """

    time: str | None = None
    by: str | None = None
    nugget: bool | None = None

    _title = "AR(1)"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nugget is None:
            return
        if np.ndim(self.nugget) or self.nugget not in (True, False):
            raise BayeslinError(f"AR1's nugget must be True, False or None, not {self.nugget!r}.")
        object.__setattr__(self, "nugget", bool(self.nugget))

    def _correlation(self, clock: Clock) -> Markov:
        return _Autoregression(clock, not clock.is_whole if self.nugget is None else self.nugget)


@dataclass(frozen=True)
class _Autoregression(Markov):
    """Its first scale t gives ρ, which can be negative only if the steps are whole.

    Its second, if it has a nugget, is the logit of s.
    """

    has_nugget: bool

    @property
    def start(self) -> Array:
        return np.array([0.3, -1.0] if self.has_nugget else [0.3])

    @property
    def scans(self) -> dict[int, Array]:
        return {0: np.arange(-3.0, 5, 0.5)}

    @property
    def has_edge(self) -> bool:
        return True

    def _rho(self, t: Array) -> Array:
        return np.asarray(np.tanh(t) if self.clock.is_whole else special.expit(2 * t))

    def _log_size(self, t: Array) -> Array:
        """log |ρ|."""
        if not self.clock.is_whole:
            return np.asarray(special.log_expit(2 * t))
        return np.asarray(np.maximum(np.log1p(-2 * special.expit(-2 * np.abs(t))), -700))

    def named(self, points: Array) -> dict[str, Array]:
        named = {"rho": self._rho(points[:, 0])}
        return named | ({"nugget": special.expit(points[:, 1])} if self.has_nugget else {})

    def log_prior(self, points: Array) -> Array:
        """ρ has the density (1 − ρ²)^−½, and s is uniform."""
        t = points[:, 0]
        near_one, near_zero = special.log_expit(-2 * t), special.log_expit(2 * t)
        if self.clock.is_whole:
            total = (near_one + near_zero) / 2 + math.log(2 / math.pi)
        else:
            total = (near_one - np.log1p(self._rho(t))) / 2 + near_zero + math.log(4 / math.pi)
        if self.has_nugget:
            total += special.log_expit(points[:, 1]) + special.log_expit(-points[:, 1])
        return np.asarray(total)

    @np.errstate(all="ignore")
    def own(self, points: Array) -> Array:
        if not self.has_nugget:
            return np.zeros(len(points))
        odds = np.exp(points[:, 1])
        return np.asarray(odds / (odds - np.expm1(2 * self._log_size(points[:, 0]))))

    @np.errstate(all="ignore")
    def transition(self, steps: Array, points: Array) -> tuple[Array, Array]:
        """Between steps, a negative ρ gives |ρ|ᵏ cos πk."""
        k = steps[:, None]
        t = points[:, 0]
        log_size = self._log_size(t)
        fade, added = -np.expm1(k * log_size), -np.expm1(2 * k * log_size)
        if self.clock.is_whole and (is_negative := t < 0).any():
            size = (1 - fade) * is_negative
            fade = fade + size * (1 - np.cos(np.pi * (k % 2)))
            added = added + (size * np.sin(np.pi * (k % 1))) ** 2
        odds = np.exp(points[:, 1]) if self.has_nugget else 0.0
        return fade, added / (odds - np.expm1(2 * log_size))
