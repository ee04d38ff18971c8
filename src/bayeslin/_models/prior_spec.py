"""The `prior=` and `noise=` arguments: checking them, matching names, describing and saving."""

import numbers
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import scale
from bayeslin._base.wording import counted, suggestion
from bayeslin._design.designs import INTERCEPT, Design
from bayeslin._inference.noise_models import Gaussian, NoiseModel
from bayeslin._inference.plan import Plan
from bayeslin._inference.priors import Flat, LearntPrior, NoisePrior, Normal, Prior, Setting
from bayeslin._inference.scales import Noise

Key: TypeAlias = str | tuple[str, ...]
PriorSpec: TypeAlias = Prior | Mapping[Any, Prior] | None

_OTHERS = "*"


def checked_prior(prior: object) -> PriorSpec:
    """A private copy of the argument."""
    if prior is None or isinstance(prior, Prior):
        return prior
    for value in prior.values() if isinstance(prior, Mapping) else [prior]:
        if not isinstance(value, Prior):
            raise BayeslinError(
                "prior must be a prior such as Shrink() or Normal(0, 1), or a dict of them "
                f"by coefficient, not {value!r}."
            )
    assert isinstance(prior, Mapping)
    return {
        tuple(map(str, key)) if isinstance(key, tuple) else str(key): p for key, p in prior.items()
    }


def checked_noise(noise: object) -> Noise | NoiseModel:
    if isinstance(noise, Gaussian) and noise.spread is None:
        return None
    if noise is None or isinstance(noise, NoisePrior | Flat | NoiseModel):
        return noise
    if isinstance(noise, numbers.Real):
        return scale(noise, "The noise sd")
    raise BayeslinError(
        "noise must be a known sd, HalfNormal(scale), HalfCauchy(scale), Flat(), Gaussian(spread) "
        f"or StudentT(df, spread), not {noise!r}."
    )


def _entries(prior: PriorSpec) -> list[tuple[Key, Prior]]:
    if prior is None:
        return []
    return [(_OTHERS, prior)] if isinstance(prior, Prior) else list(prior.items())


def plan_for(prior: PriorSpec, design: Design) -> Plan:
    """A coefficient's own entry comes before its term's, and its term's before `"*"`."""
    k = len(design.names)
    if prior is None:
        return Plan(k, design.intercept)
    positions = {name: [i] for i, name in enumerate(design.names)}
    located = [(*_locate(key, positions, design), key, value) for key, value in _entries(prior)]
    taken: dict[int, int] = {}
    groups: list[tuple[Prior, list[int]]] = []
    for rank, columns, key, value in sorted(located, key=lambda entry: entry[0]):
        for column in columns:
            if taken.get(column) == rank or (isinstance(key, tuple) and columns.count(column) > 1):
                raise BayeslinError(f"{design.names[column]!r} is given two priors.")
        columns = [column for column in columns if column not in taken]
        taken |= dict.fromkeys(columns, rank)
        if not isinstance(value, Flat) and (columns or not groups):
            _check_fits(key, value, columns, design)
            shared = [c for p, c in groups if isinstance(value, LearntPrior) and p == value]
            if shared:
                shared[0].extend(columns)
            else:
                groups.append((value, columns))
    return Plan(k, design.intercept, tuple((value, np.array(columns)) for value, columns in groups))


def priors_for(priors: Mapping[str, Prior], design: Design) -> dict[str, Prior]:
    """The entries that cover something in this design."""
    known = {name.replace(" ", "") for name in (*design.names, *design.term_columns)}
    known |= {_OTHERS} if design.slopes else set()
    return {key: prior for key, prior in priors.items() if key.replace(" ", "") in known}


def _locate(key: Key, positions: dict[str, list[int]], design: Design) -> tuple[int, list[int]]:
    """How general a key is, and the columns that it names."""
    if isinstance(key, tuple):
        return 0, [column for name in key for column in _locate(name, positions, design)[1]]
    if key == _OTHERS:
        return 2, list(range(design.intercept, len(design.names)))
    for rank, known in enumerate([positions, design.term_columns]):
        if key in known:
            return rank, known[key]
    for rank, known in enumerate([positions, design.term_columns]):
        for name, columns in known.items():
            if name.replace(" ", "") == str(key).replace(" ", "").strip("`"):
                return rank, columns
    hint = suggestion(str(key), [*design.term_columns, *design.names])
    raise BayeslinError(f"The prior names {key!r}, which is not a coefficient or a term. {hint}")


def _check_fits(key: Key, prior: Prior, columns: list[int], design: Design) -> None:
    if not columns:
        raise BayeslinError(
            f"The prior {prior!r} covers nothing: a single prior is for the slopes, and there are "
            f"none. For the intercept, write prior={{'{INTERCEPT}': Normal(mean, sd)}}."
        )
    if isinstance(prior, LearntPrior) and design.intercept and 0 in columns:
        raise BayeslinError(
            f"{prior!r} is for slopes. Give the {INTERCEPT} a Normal prior, or none."
        )
    for name, value in vars(prior).items():
        is_joint = name == "cov" and isinstance(prior, Normal) and value is not None
        if (np.ndim(value) or is_joint) and len(np.atleast_1d(value)) != len(columns):
            raise BayeslinError(
                f"The prior's {name} has length {len(np.atleast_1d(value))}, but it covers "
                f"{counted(len(columns), 'slope' if key == _OTHERS else 'coefficient')}."
            )


def describe_prior(prior: PriorSpec, plan: Plan) -> str:
    entries = [(key, value) for key, value in _entries(prior) if not isinstance(value, Flat)]
    if not entries:
        return "flat on every coefficient"
    words = []
    for key, value in entries:
        if key == _OTHERS:
            subject = "the slopes" if len(_entries(prior)) == 1 else "the other slopes"
        else:
            subject = key if isinstance(key, str) else f"({', '.join(key)})"
        if isinstance(value, LearntPrior):
            subject += ", with its strength learnt from the data"
        words.append(f"{value!r} on {subject}")
    if plan.n_flat:
        words.append("flat on the rest" if plan.flat_slopes else "flat on the intercept")
    return "; ".join(words)


def setting_to_json(value: Any) -> Any:
    """For a prior, a dict of priors, a noise argument or None."""
    if isinstance(value, Mapping):
        return [[key, prior._to_json()] for key, prior in value.items()]
    return value._to_json() if isinstance(value, Setting) else value


def setting_from_json(saved: Any) -> Any:
    if isinstance(saved, list):
        return {
            key if isinstance(key, str) else tuple(key): Setting._from_json(p) for key, p in saved
        }
    return Setting._from_json(saved) if isinstance(saved, dict) else saved
