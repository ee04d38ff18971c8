"""What both estimators share: scikit-learn's conventions around a fitting verb."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import Array
from bayeslin._design.designs import Design
from bayeslin._design.rows import NamedMatrix
from bayeslin._results.distribution import Distribution
from bayeslin._results.posterior import Posterior
from bayeslin._verbs.fitting import sufficient_stats
from bayeslin.sklearn._answer import Answer, call_verb, finite_coef, finite_predictions
from bayeslin.sklearn._wording import in_own_words


class Regressor(RegressorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    fit_intercept: bool
    _answer: Answer[Any]
    _words: ClassVar[dict[str, str]]

    @abstractmethod
    def _verb(self) -> Callable[..., Any]:
        """The fitting verb, with this estimator's settings bound."""

    @abstractmethod
    def _check_settings(self, design: Design) -> None:
        """Raise now what the verb would raise about the settings, as `partial_fit` defers it."""

    @abstractmethod
    def _can_stream(self) -> bool:
        """True, or an `AttributeError` that says why these settings need all rows at once."""

    @property
    @abstractmethod
    def posterior_(self) -> Posterior: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit these rows, forgetting any others. A `sample_weight` of k stands for k copies."""
        self.__dict__.pop("_answer", None)
        X, y, counts = self._checked_rows(X, y, sample_weight, reset=True)
        if counts is not None and not counts.any():
            raise BayeslinError("Every sample_weight is zero, which leaves no rows to fit.")
        verb = self._verb()
        try:
            with in_own_words(self._words):
                model = call_verb(
                    verb, self._named(X), y, intercept=self.fit_intercept, counts=counts
                )
        except BayeslinError as error:
            if counts is not None and counts.sum() < np.count_nonzero(counts):
                raise BayeslinError(
                    f"{error} sample_weight counts rows, and adds up to {counts.sum():g}. If it "
                    "holds shares, rescale it to add up to the number of rows."
                ) from None
            if len(y) == 1:
                raise BayeslinError(f"X has only 1 sample. {error}") from None
            raise
        self._answer = Answer(model._stats, verb, self._words, model)
        return self

    @available_if(lambda self: self._can_stream())  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result equals one `fit` to all the rows so far.

        Nothing is solved until an answer is asked for, so too few rows are no error here.
        """
        is_first = not self.__sklearn_is_fitted__()
        X, y, counts = self._checked_rows(X, y, sample_weight, reset=is_first)
        with in_own_words(self._words):
            stats = sufficient_stats(self._named(X), y, intercept=self.fit_intercept, counts=counts)
            self._check_settings(stats._design)
        if not is_first:
            if stats._design.intercept != self._answer.stats._design.intercept:
                raise BayeslinError("fit_intercept has changed since the first rows. Call fit().")
            stats = self._answer.stats + stats
        self._answer = Answer(stats, self._verb(), self._words)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The prediction for each row; with `return_std`, also the sd of a new response there."""
        model, X = self._model, self._checked_new(X)
        mean = finite_predictions(model, X, noise=False).means(model._model.solved)
        return (mean, self._predictive(X).sd.copy()) if return_std else mean

    def predict_interval(self, X: Any, level: float = 0.95) -> Array:
        """The central interval that holds a new response with probability `level`, shape (m, 2)."""
        return self.predictive(X).interval(level)

    def predictive(self, X: Any) -> Distribution:
        """The distribution of a new response at each row, for densities, quantiles and draws."""
        check_is_fitted(self)
        return self._predictive(self._checked_new(X))

    @property
    def coef_(self) -> Array:
        """The slopes, shape (n_features_in_,). 0 for a column that the data do not determine."""
        return finite_coef(self._model.coef)[-self.n_features_in_ :]

    @property
    def intercept_(self) -> float:
        """The intercept; 0 if there is none."""
        model = self._model
        return float(model.coef[0]) if model._stats._design.intercept else 0.0

    @property
    def _model(self) -> Any:
        check_is_fitted(self)
        return self._answer.model

    def _predictive(self, X: Any) -> Distribution:
        posterior = self.posterior_
        return finite_predictions(posterior, X, noise=True).distribution(posterior._joint)

    def _checked_rows(
        self, X: Any, y: Any, sample_weight: Any, *, reset: bool
    ) -> tuple[Any, Array, Array | None]:
        X, y = validate_data(self, X, y, accept_sparse="csr", y_numeric=True, reset=reset)
        return X, y, None if sample_weight is None else _counts(sample_weight, len(y))

    def _checked_new(self, X: Any) -> Any:
        return validate_data(self, X, accept_sparse="csr", reset=False)

    def _named(self, X: Any) -> Any:
        names = getattr(self, "feature_names_in_", None)
        return X if names is None else NamedMatrix(X, tuple(names))

    def __sklearn_is_fitted__(self) -> bool:
        return "_answer" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _counts(sample_weight: Any, n: int) -> Array:
    if np.isscalar(sample_weight):
        sample_weight = np.full(n, sample_weight)
    counts: Array = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if counts.shape != (n,):
        raise BayeslinError(
            f"sample_weight must have one number for each of the {n} rows, not the shape "
            f"{counts.shape}."
        )
    if (counts < 0).any():
        raise BayeslinError("sample_weight counts rows, so it must be zero or positive.")
    return counts
