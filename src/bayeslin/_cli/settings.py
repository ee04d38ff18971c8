"""The text of --prior and --noise → priors. It is matched against a pattern, never run."""

import re
from dataclasses import replace
from typing import Any

from bayeslin._base.errors import BayeslinError
from bayeslin._base.wording import suggestion
from bayeslin._inference.noise_models import Gaussian, StudentT
from bayeslin._inference.priors import Setting

_CALL = re.compile(
    r"(?:(?P<key>.+?)=)??\s*(?P<name>[A-Za-z_-]+)\s*(?:\((?P<arguments>[^()]*)\))?\s*"
)
_PRIORS = ["Flat", "Normal", "Laplace", "Shrink", "BayesianLasso", "Horseshoe"]
_NOISES = ["Flat", "HalfNormal", "HalfCauchy", "Gaussian", "StudentT"]


def _setting(text: str, allowed: list[str], example: str) -> tuple[str | None, Setting]:
    kinds = {name.lower(): Setting._kinds[name] for name in allowed}
    if not (call := _CALL.fullmatch(text)):
        raise BayeslinError(f"Cannot read {text!r}. Write it like {example}.")
    name = re.sub("[-_]", "", call["name"].lower())
    if name not in kinds:
        raise BayeslinError(f"There is no prior {call['name']!r}. {suggestion(name, kinds)}")
    given = [part.rpartition("=") for part in (call["arguments"] or "").split(",") if part.strip()]
    try:
        positional = [float(value) for key, _, value in given if not key]
        named = {key.strip(): float(value) for key, _, value in given if key}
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
        key, prior = _setting(text, _PRIORS, "shrink or 'x=normal(2, 0.1)'")
        if (key or "*") in priors:
            raise BayeslinError(f"--prior is given twice for {key or 'the slopes'}.")
        priors[key or "*"] = prior
    return priors or None


def number_or_word(text: str | None, kind: type[int | float]) -> Any:
    try:
        return None if text is None else kind(text)
    except ValueError:
        return text


def parse_noise(text: str | None, spread: str | None) -> Any:
    noise = number_or_word(text, float)
    if isinstance(noise, str):
        noise = _setting(noise, _NOISES, "0.5, 'halfnormal(1)' or 'student-t(4)'")[1]
    if spread is None:
        return noise
    if not isinstance(noise, Gaussian | StudentT | None):
        raise BayeslinError("--spread learns the noise sd, so --noise can then only be student-t.")
    return replace(noise or Gaussian(), spread=spread)
