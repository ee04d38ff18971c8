"""The text of --prior and --noise → priors. It is matched against a pattern, never run."""

import re
from dataclasses import replace
from typing import Any, cast

import bayeslin as bl
from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._base.settings import Setting
from bayeslin._noise.ar1 import AR1
from bayeslin._noise.base import Noise
from bayeslin._noise.censored import Censored
from bayeslin._noise.gaussian import Gaussian
from bayeslin._noise.parts import checked_noise
from bayeslin._noise.sandwich import Sandwich
from bayeslin._priors.base import Prior, ScalePrior
from bayeslin._priors.flat import Flat

_CALL = re.compile(
    r"(?:(?P<key>.+?)=)??\s*(?P<name>[A-Za-z_-]+1?)\s*(?:\((?P<arguments>[^()]*)\))?\s*"
)
_ROBUST = re.compile(r"\s*(?:robust|sandwich)\s*(?:\((?:kind=)?(?P<kind>[^()]*)\))?\s*", re.I)


def _argument(text: str, takes_columns: bool) -> float | str:
    if takes_columns:
        return cast(float | str, number_or_word(text.strip().strip("'\"`"), float))
    word = text.strip().lower()
    return word == "true" if word in ("true", "false") else float(text)


def _setting(text: str, allowed: Any, example: str) -> tuple[str | None, Setting]:
    public = (kind for name, kind in Setting._kinds.items() if name in bl.__all__)
    kinds = {kind.__name__.lower(): kind for kind in public if issubclass(kind, allowed)}
    if not (call := _CALL.fullmatch(text)):
        raise BayeslinError(f"Cannot read {text!r}. Write it like {example}.")
    name = re.sub("[-_]", "", call["name"].lower())
    if name not in kinds:
        raise BayeslinError(f"There is no prior {call['name']!r}. {suggestion(name, kinds)}")
    given = [part.rpartition("=") for part in (call["arguments"] or "").split(",") if part.strip()]
    takes_columns = kinds[name] is Censored
    try:
        positional = [_argument(value, takes_columns) for key, _, value in given if not key]
        named = {key.strip(): _argument(value, takes_columns) for key, _, value in given if key}
        return call["key"] and call["key"].strip(), kinds[name](*positional, **named)
    except BayeslinError:
        raise
    except (TypeError, ValueError):
        raise BayeslinError(
            f"Cannot read the arguments of {text!r}. Write it like {example}."
        ) from None


def parse_priors(texts: list[str]) -> Any:
    priors: dict[str, Setting] = {}
    for text in texts:
        key, prior = _setting(text, Prior | ScalePrior, "shrink or 'x=normal(2, 0.1)'")
        if (key or "*") in priors:
            raise BayeslinError(f"--prior is given twice for {key or 'the slopes'}.")
        priors[key or "*"] = prior
    return priors or None


def number_or_word(text: str | None, kind: type[int | float]) -> Any:
    try:
        return None if text is None else kind(text)
    except ValueError:
        return text


def parse_noise(
    texts: list[str] | None,
    spread: str | None,
    cluster: list[str] | None = None,
    time: str | None = None,
    by: str | None = None,
) -> list[Any] | None:
    """The other options fill in their parts, or stand for them."""
    parts = checked_noise([_noise(text) for text in texts or []])
    size = parts.size
    correlation = parts.correlation
    sandwich = parts.sandwich
    if time is not None or by is not None:
        correlation = replace(correlation or AR1(), time=time, by=by)
    if cluster:
        names = [name.strip() for name in cluster[0].split(",")] if len(cluster) == 1 else cluster
        sandwich = Sandwich(names, sandwich.kind if sandwich else None)
    if spread is not None:
        if parts.sd is not None:
            raise BayeslinError("--spread learns the noise sd, so --noise cannot also state it.")
        varying: Any = size if parts.varies else Gaussian()
        size = replace(varying, spread=spread)
    is_given = texts or spread is not None or correlation or sandwich
    return [size, correlation, parts.censoring, sandwich] if is_given else None


def _noise(text: str) -> Any:
    if robust := _ROBUST.fullmatch(text):
        return Sandwich(kind=(robust["kind"] or "").strip().upper() or None)
    if not isinstance(noise := number_or_word(text, float), str):
        return noise
    example = "0.5, 'halfnormal(1)', 'student-t(4)', 'censored(lower=0)', robust or ar1"
    return _setting(noise, Flat | ScalePrior | Noise, example)[1]
