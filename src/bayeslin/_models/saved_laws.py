"""The posteriors that cannot be computed again from their statistics, as saved arrays."""

from typing import Any

from bayeslin._base.values import Array, positive
from bayeslin._design.designs import Design
from bayeslin._inference.law import Law
from bayeslin._inference.noise_law import NoiseLaw, Standardiser
from bayeslin._inference.noise_models import NoiseModel
from bayeslin._inference.sampled import SampledLaw, Sampling
from bayeslin._models import archive

_NOISE_FIELDS = "theta", "eta", "root", "theta_df", "discounted", "n_discounted"


def law_to_arrays(law: Law) -> dict[str, Any]:
    if isinstance(law, SampledLaw):
        own = {"theta": law.chains, **law.others}
    elif isinstance(law, NoiseLaw):
        own = {name: getattr(law, name) for name in _NOISE_FIELDS}
        own |= {"spread_centre": law.standardiser.centre, "spread_scale": law.standardiser.scale}
    else:
        return {}
    return own | archive.coordinates_to_arrays(law.coordinates)


def law_from_arrays(
    arrays: dict[str, Array], design: Design, noise: object, sampling: Sampling
) -> Law | None:
    """None for an exact posterior."""
    if isinstance(noise, NoiseModel):
        return _noise_law(arrays, design, noise.df)
    if "theta" not in arrays:
        return None
    shape, others = (sampling.chains, sampling.draws), ["noise_sd", "lasso_rate"]
    return SampledLaw(
        archive.coordinates_from_arrays(arrays, design),
        archive.shaped(arrays["theta"], *shape, len(design.names)),
        {name: archive.shaped(arrays[name], *shape) for name in others if name in arrays},
    )


def _noise_law(arrays: dict[str, Array], design: Design, df: float | None) -> NoiseLaw:
    k, q = len(design.names), len(design.spread.slopes) if design.spread else 0
    size = 1 + q + (df is None)
    return NoiseLaw(
        archive.coordinates_from_arrays(arrays, design),
        archive.shaped(arrays["theta"], k),
        archive.shaped(arrays["eta"], size),
        archive.shaped(arrays["root"], k + size, -1),
        df,
        positive(float(arrays["theta_df"]), "theta_df"),
        Standardiser(
            archive.shaped(arrays["spread_centre"], q), archive.shaped(arrays["spread_scale"], q)
        ),
        archive.shaped(arrays["discounted"], -1, 2),
        int(arrays["n_discounted"]),
    )
