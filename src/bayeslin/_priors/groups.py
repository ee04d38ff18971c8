"""The priors on group effects: flat for absorbed levels, and Gaussian for pooled ones."""

from dataclasses import dataclass

from bayeslin._priors.base import ScalePrior


@dataclass(frozen=True, eq=False)
class Varying:
    """Correlated effects. Their sds have these priors; None is the default, which has no units."""

    columns: tuple[int, ...]  # among the grouping's, where 0 is the intercept
    names: tuple[str, ...]
    sd_priors: tuple[ScalePrior | None, ...]


@dataclass(frozen=True, eq=False)
class GroupPrior:
    name: str
    is_absorbed: bool
    terms: tuple[Varying, ...]


def sd_name(effect: str, grouping: str) -> str:
    return f"sd({effect} | {grouping})"


def correlation_name(first: str, second: str, grouping: str) -> str:
    return f"cor({first}, {second} | {grouping})"
