"""A posterior's draws by name, and what to say about their quality."""

from collections.abc import Sequence

import numpy as np

from bayeslin._base.values import Array, frozen
from bayeslin._design.designs import Design
from bayeslin._inference.law import Law
from bayeslin._inference.noise_law import NoiseDraws, NoiseLaw
from bayeslin._inference.sampled import SampledLaw, Sampling
from bayeslin._models import noise_report

_MOST_R_HAT = 1.02
_LEAST_EFFECTIVE = 200


def named_draws(law: Law, design: Design, sampling: Sampling) -> dict[str, Array]:
    """Name → (chains, draws). Where there was no need to sample, the draws are independent."""
    if isinstance(law, SampledLaw):
        theta, others = law.chains, law.others
    else:
        shape = sampling.chains, sampling.draws
        draws = law.draw(sampling.chains * sampling.draws, np.random.default_rng(sampling.seed))
        theta, others = draws.theta.reshape(*shape, -1), {"noise_sd": draws.noise_sd.reshape(shape)}
        if isinstance(law, NoiseLaw) and isinstance(draws, NoiseDraws):
            extras = noise_report.named_draws(law, draws, design)
            others |= {name: values.reshape(shape) for name, values in extras.items()}
    result = dict(zip(design.names, np.moveaxis(law.coordinates.natural(theta), 2, 0), strict=True))
    for name, values in others.items():
        result[f"{name}_" if name in result else name] = values
    return {name: frozen(values) for name, values in result.items()}


def describe_sampling(law: SampledLaw) -> str:
    chains, draws, _ = law.chains.shape
    r_hat, size = law.convergence.T
    return (
        f"{chains} × {draws:,} by Gibbs sampling; R-hat at most {np.nanmax(r_hat):.3f}, "
        f"effective sample size at least {np.nanmin(size):,.0f}"
    )


def poor_convergence(law: Law, names: Sequence[str]) -> list[str]:
    if not isinstance(law, SampledLaw):
        return []
    r_hat, size = law.convergence.T
    badness = np.maximum((r_hat - 1) / (_MOST_R_HAT - 1), _LEAST_EFFECTIVE / size)
    worst = int(np.nanargmax(badness))
    if badness[worst] <= 1:
        return []
    return [
        f"The chains have not mixed well: {[*names, *law.others][worst]!r} has R-hat "
        f"{r_hat[worst]:.3f} and effective sample size {size[worst]:,.0f}, where at most "
        f"{_MOST_R_HAT} and at least {_LEAST_EFFECTIVE} are wanted. Take more draws, such as "
        f"draws={5 * law.chains.shape[1]}."
    ]
