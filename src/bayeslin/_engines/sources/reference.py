"""Move the reference fit from which a `RowSource` takes its rows' residuals."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayeslin._base.values import Array
from bayeslin._engines.noise.model import Sites
from bayeslin._engines.noise.spread import LevelNoise
from bayeslin._engines.sources.rows import EFFECTS, RESIDUAL, RowSource, White
from bayeslin._engines.sources.shelf import Piece

if TYPE_CHECKING:  # this needs Numba
    from bayeslin._engines.levels.effects import Conditional


@dataclass(frozen=True, eq=False)
class Refreshed:
    """What a new reference has changed, and what its residuals say of the noise's size."""

    moved: float  # Σ precision·(the change in a fitted value)²
    log_sd_steps: Array  # Fisher's scoring step for each of γ, and then for log σ


@dataclass(frozen=True, eq=False)
class Fit:
    """What multiplies the columns C and the effects' columns Z, in a fit with θ = theta + σ·root·ε.

    The first column of each gives the fit, less the reference's θ. The others go with each ε.
    """

    of_basis: Array
    of_effects: Array

    @staticmethod
    def of(source: RowSource, theta: Array, root: Array, given: Conditional | None) -> Fit:
        of_basis = source.columns @ np.column_stack([theta - source.theta, root])
        if given is None:
            return Fit(of_basis, np.zeros((0, of_basis.shape[1])))
        regression = given.regression[:, :-1]
        effects = given.regression[:, -1] - regression @ theta
        return Fit(of_basis, np.column_stack([effects, -regression @ root]))

    def along(self, source: RowSource, white: White) -> Array:
        """The same for each of some rows."""
        n_loads = white.effects.shape[1]
        along: Array = white.columns[:, n_loads:EFFECTS] @ self.of_basis
        if grouped := source.plain.grouped:
            along += grouped.layout.sparse_loads(white.effects, white.values) @ self.of_effects
        return along


def refresh(
    source: RowSource,
    eta: Array,
    sd: float,
    theta: Array,
    root: Array,
    given: Conditional | None,
    rate: float,
) -> Refreshed:
    """Move the reference a share `rate` of the way to the fit in which θ = theta + σ·root·ε."""
    noise = source.noise
    source.eta = eta
    level_noise = source.level_noise(eta)[0]
    fit = Fit.of(source, theta, root, given)

    @np.errstate(all="ignore")
    def refreshed(white: White) -> tuple[Piece, Array, float]:
        piece = dict(white.piece)
        columns = white.columns
        along = fit.along(source, white)
        variances = given.variances(white.effects, white.values) if given else np.zeros(len(along))
        variances += np.einsum("ij,ij->i", along[:, 1:], along[:, 1:])
        variances *= white.scale**2
        change = (along[:, 0] - columns[:, EFFECTS]) * white.scale / sd
        t = white.residuals / sd - rate * change
        if noise.is_reweighted:
            variances = piece["variances"] + rate * (variances - piece["variances"])
            piece["variances"] = variances
        _move(piece, fit.of_basis[:, 0], fit.of_effects[:, 0], rate)
        sites = source.sites(eta, level_noise, piece, t, variances)
        if level_noise:
            piece |= _shares_in_levels(piece, level_noise, sites, t, variances)
        counts = np.broadcast_to(white.counts, len(t))
        scores = counts * sites.log_sd_scores(t, variances, piece.get("sides"))
        totals = [
            scores.sum(),
            counts @ (sites.precision * change**2),
            counts @ sites.curvature,
            counts @ sites.precision,
            counts @ variances,
        ]
        slopes = scores @ piece["z"] if noise.spread else []
        return piece, np.append(slopes, totals), variances.max()

    sums = np.zeros(len(source.reach) + 5)
    largest = 0.0
    for position, (piece, piece_sums, variance) in enumerate(source.each(refreshed, eta)):
        source.shelf[position] = piece
        sums += piece_sums
        largest = max(largest, variance)
    *scores, moved, curvature, precision, variance = sums
    n = source.plain.moments.n
    source.theta = source.theta + rate * (theta - source.theta)
    source.reweighting = source.reweighting.adjusted(curvature / precision, variance / n, largest)
    return Refreshed(moved, np.array(scores) / (2 * n))


def _shares_in_levels(
    piece: Piece, level_noise: LevelNoise, sites: Sites, t: Array, variances: Array
) -> Piece:
    """What each row adds to its level's n, and what its square is multiplied by in the level's S.

    A censored row's parts in the two differ by its own slope in the log sd. One that gains from
    less noise has a part in S too, or it would promise to gain without end.
    """
    if "sides" not in piece:
        return {"weights": sites.weight}
    is_observed = piece["sides"] == 0
    slopes = sites.log_sd_scores(t, variances, piece["sides"])
    squares = level_noise.precision[piece["noise_levels"]] * (t * t + variances)
    weights = np.divide(np.abs(slopes), squares, out=np.zeros(len(t)), where=squares > 0)
    return {
        "weights": np.where(is_observed, sites.weight, weights),
        "censored_sizes": np.where(is_observed, 0, np.abs(slopes) - slopes),
    }


def _move(piece: Piece, step: Array, effects: Array, rate: float) -> None:
    """In place, move the piece's reference by `step` along C, and to these effects."""
    columns = piece["columns"]
    n_loads = piece["effects"].shape[1]
    change = columns[:, n_loads:EFFECTS] @ step
    if n_loads:
        fitted = np.einsum("ij,ij->i", columns[:, :n_loads], effects[piece["effects"]])
        of_effects = fitted - columns[:, EFFECTS]
        columns[:, EFFECTS] += rate * of_effects
        change += of_effects
    columns[:, RESIDUAL] -= rate * change
