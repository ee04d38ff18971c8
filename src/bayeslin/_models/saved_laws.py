"""The posteriors that cannot be computed again from their statistics, as saved arrays."""

from typing import Any

from bayeslin._base.values import Array
from bayeslin._design.designs import Design
from bayeslin._inference.law import Law
from bayeslin._inference.noise_law import NoiseLaw, Standardiser
from bayeslin._inference.noise_models import NoiseModel
from bayeslin._inference.noise_sensitivity import Sensitivity
from bayeslin._inference.sampled import SampledLaw, Sampling
from bayeslin._models import archive

_NOISE_FIELDS = "theta", "eta", "root", "doubt", "discounted", "n_discounted"


def law_to_arrays(law: Law) -> dict[str, Any]:
    if isinstance(law, SampledLaw):
        own = {"theta": law.chains, **law.others}
    elif isinstance(law, NoiseLaw):
        own = {name: getattr(law, name) for name in _NOISE_FIELDS}
        own |= {"spread_centre": law.standardiser.centre, "spread_scale": law.standardiser.scale}
        if law.sensitivity is not None:
            own |= {f"sensitivity_{name}": array for name, array in vars(law.sensitivity).items()}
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
    sensitivity = None
    if "sensitivity_root" in arrays:
        root = archive.shaped(arrays["sensitivity_root"], k, -1)
        sensitivity = Sensitivity(
            archive.shaped(arrays["sensitivity_gamma"], 1 + q),
            root,
            archive.shaped(arrays["sensitivity_slopes"], 1 + q, root.shape[1], root.shape[1]),
        )
    return NoiseLaw(
        archive.coordinates_from_arrays(arrays, design),
        archive.shaped(arrays["theta"], k),
        archive.shaped(arrays["eta"], size),
        archive.shaped(arrays["root"], k + size, -1),
        df,
        archive.shaped(arrays["doubt"], 1 + q),
        sensitivity,
        Standardiser(
            archive.shaped(arrays["spread_centre"], q), archive.shaped(arrays["spread_scale"], q)
        ),
        archive.shaped(arrays["discounted"], -1, 2),
        int(arrays["n_discounted"]),
    )
