"""scikit-learn's forms of a parameter → the verbs'."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from bayeslin._base.errors import BayeslinError, suggestion
from bayeslin._base.settings import Setting
from bayeslin._base.values import whole


def _inside(value: Any) -> dict[str, Any]:
    if isinstance(value, Setting):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    is_dict = isinstance(value, Mapping)
    return {key: entry for key, entry in value.items() if isinstance(key, str)} if is_dict else {}


def nested(parameters: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Such as `prior__sd`, or `prior__age__sd` in a dict of priors."""
    for name, value in parameters.items():
        inner = {f"{name}__{key}": entry for key, entry in _inside(value).items()}
        yield from inner.items()
        yield from nested(inner)


def changed(name: str, value: Any, changes: Mapping[str, Any]) -> Any:
    """Priors and noise models are values, which estimators may share. So this makes a new one."""
    value = changes.get(name, value)
    wanted = [key for key in changes if key.startswith(f"{name}__")]
    inside = _inside(value)
    for key in wanted:
        if not any(f"{key}__".startswith(f"{name}__{entry}__") for entry in inside):
            hint = suggestion(key, (f"{name}__{entry}" for entry in inside))
            raise BayeslinError(f"With {name}={value!r}, there is no parameter {key!r}. {hint}")
    if not wanted:
        return value
    new = {key: changed(f"{name}__{key}", entry, changes) for key, entry in inside.items()}
    return replace(value, **new) if isinstance(value, Setting) else {**value, **new}


def seed_of(random_state: Any) -> Any:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return random_state
    return whole(random_state, "random_state")


def fold_labels(folds: Any, X: Any, y: Any, groups: Any) -> Any:
    """A splitter's folds, as a label for each row. Any other `folds` stays as it is."""
    if not hasattr(folds, "get_n_splits"):
        if groups is not None:
            raise BayeslinError("groups is for a splitter, as in folds=GroupKFold().")
        return folds
    labels = np.zeros(len(y), int)
    times = np.zeros(len(y), int)
    is_rest = True
    for k, (train, test) in enumerate(folds.split(X, y, groups)):
        labels[test] = k
        times[test] = times[test] + 1
        is_rest &= len(train) + len(test) == len(y)
    if not is_rest or (times != 1).any():
        raise BayeslinError(
            f"folds must hold each row out once, and train on all the others, as KFold and "
            f"GroupKFold do. For {type(folds).__name__}, search over penalty with GridSearchCV."
        )
    return labels
