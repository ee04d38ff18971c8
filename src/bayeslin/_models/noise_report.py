"""A fitted noise model's parameters, as figures and in words."""

import math

import numpy as np

from bayeslin._base.values import Array, tails
from bayeslin._base.wording import counted, figure, listing
from bayeslin._design.designs import Design
from bayeslin._inference.noise_law import NoiseDraws, NoiseLaw
from bayeslin._inference.noise_pass import DISCOUNTED
from bayeslin._inference.student import t_quantile

_TOO_UNSURE = 0.45  # the sd of log σ from a group of three rows is 0.5


def parameters(law: NoiseLaw, design: Design, level: float) -> dict[str, Array]:
    """Name → mean, sd, lower and upper: the coefficients of log σ, and a learnt df."""
    natural, reach = law.standardiser.natural, t_quantile(np.inf, np.array(tails(level)))
    means, sds = (
        natural @ law.eta[: len(natural)],
        np.linalg.norm(natural @ law.eta_root[: len(natural)], axis=1),
    )
    names = design.spread.names if design.spread else ["Intercept"]
    result = {
        f"log_sd:{n}": np.array([m, s, *(m + s * reach)])
        for n, m, s in zip(names, means, sds, strict=True)
    }
    if law.df is None:
        centre, sd = law.eta[-1], np.linalg.norm(law.eta_root[-1])
        mean = math.exp(centre + sd * sd / 2)
        result["df"] = np.array(
            [1 + mean, mean * math.sqrt(math.expm1(sd * sd)), *(1 + np.exp(centre + sd * reach))]
        )
    return result


def facts(law: NoiseLaw, design: Design, level: float) -> dict[str, str]:
    values = parameters(law, design, level)
    size = f"{figure(law.noise_sd)}{' at an average row' * bool(design.spread)}"
    result = {"Noise": f"sd {size}"}
    if law.df != math.inf:
        df = (
            f"{law.df:g} degrees of freedom"
            if law.df
            else "{0:.3g} degrees of freedom, learnt ({2:.3g} to {3:.3g})".format(*values.pop("df"))
        )
        result["Noise"] = f"Student-t with {df}; scale {size}"
    if design.spread:
        terms = [
            f"({figure(v[0], 10 * v[1])} ± {figure(v[1], 10 * v[1])})" for v in values.values()
        ]
        named = [
            f"{term} {name}" for term, name in zip(terms[1:], design.spread.slopes, strict=True)
        ]
        result["Spread"] = "log sd = " + " + ".join(
            [terms[0], *named[:10], *["..."] * (len(named) > 10)]
        )
    return result


def remarks(law: NoiseLaw) -> list[str]:
    notes = []
    if law.df != math.inf:
        rows = ", ".join(f"{row + 1:.0f} ({weight:.2g})" for row, weight in law.discounted[:8])
        more = f", and {law.n_discounted - 8:,} more" * (law.n_discounted > 8)
        which = f"{counted(law.n_discounted, 'row')}. Counting from 1, with weights: {rows}{more}"
        notes.append(
            f"Discounted to under {DISCOUNTED} of a usual row's weight: "
            f"{which if rows else 'no row'}."
        )
    return [
        *notes,
        "This posterior is approximate: a Laplace approximation around its peak, with Student-t "
        "tails for the coefficients. The noise model's uncertainty is included.",
    ]


def doubts(law: NoiseLaw, design: Design) -> list[str]:
    """The approximation assumes that every row's log σ is fairly well known."""
    names = ["the overall noise", *(design.spread.slopes if design.spread else ())]
    unsure = [name for name, sd in zip(names, law.doubt, strict=True) if sd > _TOO_UNSURE]
    if not unsure:
        return []
    return [
        f"Too few rows tell the spread for {listing(unsure)}, so intervals that rest on those rows "
        "are rough, and may be too narrow. Merge rare levels, or use a simpler noise model."
    ]


def named_draws(law: NoiseLaw, draws: NoiseDraws, design: Design) -> dict[str, Array]:
    """Under the names that `parameters` gives."""
    values = [*(draws.gamma @ law.standardiser.natural.T).T, draws.df]
    return dict(zip(parameters(law, design, 0.5), values, strict=False))
