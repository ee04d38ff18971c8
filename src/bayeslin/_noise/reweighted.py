"""What `Gaussian` and `StudentT` share: log σ is linear in some terms, and the tails have a df."""

import math
from collections.abc import Mapping
from dataclasses import field
from typing import TYPE_CHECKING

import numpy as np

from bayeslin._base.errors import BayeslinError, counted, listing
from bayeslin._base.figures import figure
from bayeslin._base.values import Array, tails
from bayeslin._design.designs import Design
from bayeslin._design.rows import Rows
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.reweighted.one_pass import DISCOUNTED
from bayeslin._engines.reweighted.posterior import ReweightedPosterior
from bayeslin._linalg.student import t_quantile
from bayeslin._noise.base import Noise
from bayeslin._noise.reweighting import fit_by_reweighting
from bayeslin._priors.blocks import PriorBlocks
from bayeslin._stats.moments import Moments

_TOO_UNSURE = 0.45  # the sd of log σ from a group of three rows is 0.5


class Reweighted(Noise):
    if TYPE_CHECKING:  # each subclass has its own order of arguments
        spread: str | None = field(init=False)
        df: float | None = field(init=False)

    _family = "reweighted"
    _needs_rows = "weighs each row by its residual, which new rows change for all the old rows"

    def __post_init__(self) -> None:
        if not isinstance(self.spread, str | None):
            raise BayeslinError(
                f"spread must be a formula such as '~ log(x)', not {self.spread!r}."
            )

    @property
    def _spread(self) -> str | None:
        return self.spread

    def _solve(self, moments: Moments, priors: PriorBlocks, rows: Rows | None) -> JointPosterior:
        assert rows is not None
        return fit_by_reweighting(rows, moments, priors, self, self.df)

    def _restore(
        self, arrays: Mapping[str, Array], priors: PriorBlocks, design: Design
    ) -> JointPosterior:
        names = design.spread.slopes if design.spread else ()
        return ReweightedPosterior.from_arrays(arrays, priors, names, self.df)

    def _discounted(self, joint: ReweightedPosterior) -> dict[int, float]:
        return {int(position): weight for position, weight in joint.discounted.tolist()}

    def _parameters(self, joint: ReweightedPosterior, level: float) -> dict[str, Array]:
        """Name → mean, sd, lower and upper: the coefficients of log σ, and a learnt df."""
        natural, reach = joint.standardiser.natural, t_quantile(np.inf, np.array(tails(level)))
        means, sds = (
            natural @ joint.eta[: len(natural)],
            np.linalg.norm(natural @ joint.eta_root[: len(natural)], axis=1),
        )
        names = joint.standardiser.parameters
        result = {
            n: np.array([m, s, *(m + s * reach)]) for n, m, s in zip(names, means, sds, strict=True)
        }
        if joint.df is None:
            centre, sd = joint.eta[-1], np.linalg.norm(joint.eta_root[-1])
            mean = math.exp(centre + sd * sd / 2)
            result["df"] = np.array(
                [
                    1 + mean,
                    mean * math.sqrt(math.expm1(sd * sd)),
                    *(1 + np.exp(centre + sd * reach)),
                ]
            )
        return result

    def _facts(self, joint: ReweightedPosterior, level: float) -> dict[str, str]:
        values = self._parameters(joint, level)
        size = f"{figure(joint.noise_sd)}{' at an average row' * bool(self.spread)}"
        result = {"Noise": f"sd {size}"}
        if joint.df != math.inf:
            df = (
                f"{joint.df:g} degrees of freedom"
                if joint.df
                else "{0:.3g} degrees of freedom, learnt ({2:.3g} to {3:.3g})".format(
                    *values.pop("df")
                )
            )
            result["Noise"] = f"Student-t with {df}; scale {size}"
        if self.spread:
            terms = [
                f"({figure(v[0], 10 * v[1])} ± {figure(v[1], 10 * v[1])})" for v in values.values()
            ]
            named = [
                f"{term} {name}"
                for term, name in zip(terms[1:], joint.standardiser.names, strict=True)
            ]
            result["Spread"] = "log sd = " + " + ".join(
                [terms[0], *named[:10], *["..."] * (len(named) > 10)]
            )
        return result

    def _remarks(self, joint: ReweightedPosterior) -> list[str]:
        notes = []
        if joint.df != math.inf:
            rows = ", ".join(
                f"{row + 1:.0f} ({weight:.2g})" for row, weight in joint.discounted[:8]
            )
            more = f", and {joint.n_discounted - 8:,} more" * (joint.n_discounted > 8)
            which = (
                f"{counted(joint.n_discounted, 'row')}. Counting from 1, with weights: {rows}{more}"
            )
            notes.append(
                f"Discounted to under {DISCOUNTED} of a usual row's weight: "
                f"{which if rows else 'no row'}."
            )
        return [
            *notes,
            "This posterior is approximate: a Laplace approximation around its peak, with "
            "Student-t tails for the coefficients. The noise model's uncertainty is included.",
        ]

    def _warnings(self, joint: ReweightedPosterior) -> list[str]:
        """The approximation assumes that every row's log σ is fairly well known."""
        names = ["the overall noise", *joint.standardiser.names]
        unsure = [
            name for name, sd in zip(names, joint.log_sd_error, strict=True) if sd > _TOO_UNSURE
        ]
        if not unsure:
            return []
        return [
            f"Too few rows tell the spread for {listing(unsure)}, so intervals that rest on those "
            "rows are rough, and may be too narrow. Merge rare levels, or use a simpler noise "
            "model."
        ]
