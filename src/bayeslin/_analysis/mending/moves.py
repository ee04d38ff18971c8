"""How far a change has moved the coefficients and their intervals."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from bayeslin._base.figures import figure
from bayeslin._base.values import Array
from bayeslin._fit.naming import shown_names
from bayeslin._present.smooths import outside_curves
from bayeslin._results.posterior import Posterior

_CHANCE = 0.02  # for all the coefficients together


@dataclass(frozen=True)
class Move:
    name: str
    before: float
    after: float
    sd: float

    def __str__(self) -> str:
        before, after = (figure(value, 10 * self.sd) for value in (self.before, self.after))
        return f"{self.name} from {before} to {after}, which is more than chance allows"


def _shared(before: Posterior, after: Posterior) -> tuple[list[str], Array, Array]:
    """The slopes that both can be read by, and their positions in each."""
    design = before._stats._design
    places = {name: j for j, name in enumerate(after.names)}
    is_readable = outside_curves(design) & ~np.isnan(before.coef)
    is_readable[0] &= not design.intercept or len(is_readable) == 1
    first = np.array([j for j in np.flatnonzero(is_readable) if before.names[j] in places], int)
    shown = shown_names(design)
    return [shown[j] for j in first], first, np.array([places[before.names[j]] for j in first], int)


def move_beyond_chance(before: Posterior, robust: Posterior, after: Posterior) -> Move | None:
    """The worst slope, if any. `robust` is `before` with intervals that can be believed.

    If both estimate the same thing, their difference varies less than the less precise one.
    """
    names, first, second = _shared(before, after)
    if not names:
        return None
    sds = np.fmax(_reaches(robust, first, len(names)), _reaches(after, second, len(names)))
    gaps = np.nan_to_num(np.abs(after.coef[second] - before.coef[first]) / sds)
    j = int(np.argmax(gaps))
    sd = sds[j] / -special.ndtri(_CHANCE / 2 / len(names))
    move = Move(names[j], before.coef[first[j]], after.coef[second[j]], sd)
    return move if gaps[j] > 1 else None


def _reaches(fit: Posterior, positions: Array, n_tests: int) -> Array:
    lower, upper = fit.interval(1 - _CHANCE / n_tests)[positions].T
    return np.asarray((upper - lower) / 2)


def loses_intervals(before: Posterior, after: Posterior) -> list[str]:
    """The slopes that had an interval, and have none now."""
    names, first, second = _shared(before, after)
    is_lost = np.isnan(after.sd[second]) & ~np.isnan(before.sd[first])
    return [name for name, lost in zip(names, is_lost, strict=True) if lost]


def how_far(before: Posterior, after: Posterior) -> str:
    names, first, second = _shared(before, after)
    old = before.interval()[first]
    new = after.interval()[second]
    with np.errstate(all="ignore"):
        ratios = np.diff(new)[:, 0] / np.diff(old)[:, 0]
    if not (is_known := np.isfinite(ratios) & (ratios > 0)).any():
        return ""
    j = int(np.argmax(np.abs(np.log(np.where(is_known, ratios, 1)))))
    size = min(np.ptp(old[j]), np.ptp(new[j]))
    was, now = (" to ".join(figure(end, 3 * size) for end in ends[j]) for ends in (old, new))
    text = f"The 95% interval for {names[j]} was {was}. It is now {now}, "
    text += f"which is {ratios[j]:.1f} times as wide."
    others = ratios[is_known & (np.arange(len(names)) != j)]
    if not len(others):
        return text
    span = " to ".join(dict.fromkeys(f"{extreme(others):.1f}" for extreme in (np.min, np.max)))
    return f"{text} The other{'s are' if len(others) > 1 else ' is'} {span} times as wide."
