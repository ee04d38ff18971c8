"""A caller's learner and inputs, which are handed over as they are and never changed."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, cast

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._data.arrays import as_vector, is_sparse
from bayeslin._data.readers.frames import Frame

Trainer: TypeAlias = Callable[[Any, Array], Any]

_LEARNER = "a scikit-learn regressor, or a function (X, y) that returns something with .predict"


def trainer(learner: Any, rng: np.random.Generator) -> Trainer:
    """A function from X and y to a newly fitted model."""
    # A stream of its own, so that one seed gives every learner the same training sets.
    seeds = np.random.default_rng(rng.integers(1 << 62))
    if not hasattr(learner, "fit"):
        if not callable(learner):
            raise BayeslinError(f"learner must be {_LEARNER}, not {type(learner).__name__}.")
        return cast(Trainer, learner)
    if isinstance(learner, type):
        raise BayeslinError(f"learner is a class. Pass an instance: {learner.__name__}().")

    def train(X: Any, y: Array) -> Any:
        model = _fresh_copy(learner, seeds)
        fitted = model.fit(X, y)
        return fitted if hasattr(fitted, "predict") else model

    return train


def _fresh_copy(learner: Any, seeds: np.random.Generator) -> Any:
    if not any(kind.__module__.partition(".")[0] == "sklearn" for kind in type(learner).__mro__):
        return copy.deepcopy(learner)
    from sklearn.base import clone

    model = clone(learner)
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    if unseeded:
        model.set_params(**{name: int(seeds.integers(1 << 31)) for name in unseeded})
    return model


def predictions(model: Any, X: Any, n: int) -> Array:
    if not hasattr(model, "predict"):
        raise BayeslinError(
            f"The learner gave a {type(model).__name__}, which has no .predict. Pass {_LEARNER}."
        )
    return finite_vector(model.predict(X), "the learner's prediction", n)


def finite_vector(values: Any, name: str, n: int) -> Array:
    vector = as_vector(values, name, n).astype(float)
    if not (is_finite := np.isfinite(vector)).all():
        row = int(np.argmin(is_finite))
        raise BayeslinError(
            f"Row {row} (counting from 0) of {name} is {vector[row]}. "
            "Every value must be finite: correct or remove its cause."
        )
    return vector


def count_rows(X: Any, name: str) -> int:
    if isinstance(X, Mapping) and not is_sparse(X):  # a DOK matrix is a dict too
        n = Frame(X).n
    elif isinstance(X, list | tuple):
        n = len(X)
    elif len(getattr(X, "shape", ())):
        n = int(X.shape[0])
    else:
        raise BayeslinError(f"{name} must be an array or a data frame, not {type(X).__name__}.")
    if not n:
        raise BayeslinError(f"{name} has no rows. At least one is needed.")
    return n


def only_column(X: Any) -> tuple[Array | None, str | None]:
    """The values and the name, if X is one column of numbers."""
    names = list(
        X if isinstance(X, dict) else getattr(X, "column_names", getattr(X, "columns", ()))
    )
    if is_sparse(X) or len(names) > 1 or getattr(X, "shape", ())[1:] not in ((), (1,)):
        return None, None
    try:
        values = np.array(X[names[0]] if names else X, float).reshape(count_rows(X, "X"))
    except (TypeError, ValueError):
        return None, None
    return values, str(names[0]) if names else getattr(X, "name", None)


def take_rows(X: Any, rows: Array) -> Any:
    """The same kind of table, since a learner may select columns by name."""
    if isinstance(X, Mapping) and not is_sparse(X):  # a DOK matrix is a dict too
        return {name: take_rows(c, rows) if np.ndim(c) else c for name, c in X.items()}
    if isinstance(X, list | tuple):
        return [X[row] for row in rows]
    if hasattr(X, "iloc"):
        return X.iloc[rows].reset_index(drop=True)
    if is_sparse(X):
        return X.tocsr()[rows]
    return X.take(rows) if type(X).__module__.startswith("pyarrow") else X[rows]
