"""What both estimators share: scikit-learn's conventions around a fitting verb."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from bayeslin._base.errors import BayeslinError, listing
from bayeslin._base.values import Array
from bayeslin._data.readers.frames import is_frame
from bayeslin._design.designs import Design
from bayeslin._design.rows import NamedMatrix
from bayeslin._fit.adding import checked_discount
from bayeslin._fit.forgetting import followed_by
from bayeslin._fit.several.columns import named_columns
from bayeslin._fit.several.sharing import each
from bayeslin._results.distribution import Distribution
from bayeslin._results.posterior import Posterior
from bayeslin._results.several.responses import Responses
from bayeslin._verbs.fitting import sufficient_stats
from bayeslin.sklearn._answer import Answer, call_verb, finite_coef, finite_predictions
from bayeslin.sklearn._parameters import changed, nested, seed_of
from bayeslin.sklearn._wording import in_own_words


class Regressor(RegressorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    fit_intercept: bool
    random_state: Any
    draws: int
    _answer: Answer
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

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; with `deep`, also those of a prior or noise model, as `prior__sd`."""
        params = super().get_params(deep=False)
        return params | dict(nested(params)) if deep else dict(params)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, nested ones such as `prior__sd` included."""
        current = self.get_params(deep=False)
        names = {key.partition("__")[0] for key in params}
        super().set_params(
            **{
                name: changed(name, current[name], params) if name in current else None
                for name in names
            }
        )
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit these rows, forgetting any others. A `sample_weight` of k stands for k copies."""
        return self._fit(*self._first_rows(X, y, sample_weight))

    def _first_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Array | None]:
        self.__dict__.pop("_answer", None)
        return self._checked_rows(X, y, sample_weight, reset=True)

    def _fit(self, X: Any, y: Any, counts: Array | None, **options: Any) -> Self:
        if counts is not None and not counts.any():
            raise BayeslinError("Every sample_weight is zero, which leaves no rows to fit.")
        verb = self._verb()
        try:
            with in_own_words(self._words):
                models = call_verb(
                    verb, self._named(X), y, intercept=self.fit_intercept, counts=counts, **options
                )
        except BayeslinError as error:
            if counts is not None and counts.sum() < np.count_nonzero(counts):
                raise BayeslinError(
                    f"{error} sample_weight counts rows, and adds up to {counts.sum():g}. If it "
                    "holds shares, rescale it to add up to the number of rows."
                ) from None
            if X.shape[0] == 1:
                raise BayeslinError(f"X has only 1 sample. {error}") from None
            raise
        stats = {name: model._stats for name, model in models.items()}
        self._answer = Answer(stats, verb, self._words, models)
        return self

    @available_if(lambda self: self._can_stream())  # type: ignore[untyped-decorator]
    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, discount: float = 1.0
    ) -> Self:
        """Add rows. The result equals one `fit` to all the rows so far.

        Nothing is solved until an answer is asked for, so too few rows are no error here.

        Args:
            discount: Multiplies the old rows' counts first, to forget, as in `update`.
        """
        is_first = not self.__sklearn_is_fitted__()
        X, y, counts = self._checked_rows(X, y, sample_weight, reset=is_first)
        summarised = partial(sufficient_stats, intercept=self.fit_intercept, counts=counts)
        with in_own_words(self._words):
            columns = named_columns(y) or {"y": y}
            stats = {
                name: summarised(self._named(X), response) for name, response in columns.items()
            }
            self._check_settings(design := next(iter(stats.values()))._design)
        rate = checked_discount(discount)
        if not is_first:
            old = self._answer.stats
            if set(stats) != set(old):
                raise BayeslinError(
                    f"y had the columns {listing(old)}, and now has {listing(stats)}. Call fit()."
                )
            if design.intercept != next(iter(old.values()))._design.intercept:
                raise BayeslinError("fit_intercept has changed since the first rows. Call fit().")
            stats = {name: followed_by(old[name], stats[name], rate) for name in old}
        self._answer = Answer(stats, self._verb(), self._words)
        return self

    def predict(
        self, X: Any, return_std: bool = False, return_cov: bool = False
    ) -> Array | tuple[Array, Array]:
        """The prediction for each row, shape (m,). Several outputs add a last axis to each result.

        Args:
            return_std: Also the sd of a new response at each row, shape (m,).
            return_cov: Or else the covariance of those new responses, shape (m, m).
        """
        if return_std and return_cov:
            raise BayeslinError("Ask for return_std or return_cov, and not both.")
        models = self._models
        X = self._checked_new(X)
        mean = self._stacked(
            each({name: partial(_means, model, X) for name, model in models.items()}).values(), -1
        )
        if not (return_std or return_cov):
            return np.asarray(mean)
        return mean, self._of_predictive(X, attrgetter("cov" if return_cov else "sd"))

    def predict_interval(self, X: Any, level: float = 0.95) -> Array:
        """The central interval that holds a new response with probability `level`, shape (m, 2)."""
        check_is_fitted(self)
        return self._of_predictive(self._checked_new(X), methodcaller("interval", level))

    def predictive(self, X: Any) -> Distribution:
        """The distribution of a new response at each row. For several outputs, a dict of them."""
        check_is_fitted(self)
        laws = self._predictive(self._checked_new(X))
        return cast(Distribution, laws if len(laws) > 1 else laws["y"])

    @property
    def coef_(self) -> Array:
        """The slopes, shape (d,) or (outputs, d). 0 for a column that the data do not determine."""
        coef = self._stacked(model.coef for model in self._models.values())
        return finite_coef(coef)[..., -self.n_features_in_ :]

    @property
    def intercept_(self) -> Any:
        """The intercept, or one for each output; 0 if there is none."""
        return self._stacked(
            float(model.coef[0]) if model._stats._design.intercept else 0.0
            for model in self._models.values()
        )

    @property
    def _models(self) -> Mapping[str, Any]:
        check_is_fitted(self)
        return self._answer.models

    @property
    def _model(self) -> Any:
        return one_or_all(self._models)

    @staticmethod
    def _stacked(values: Iterable[Any], axis: int = 0) -> Any:
        first, *others = values
        return np.stack([first, *others], axis) if others else first

    def _sampling(self) -> dict[str, Any]:
        return {"seed": seed_of(self.random_state), "draws": self.draws}

    def _predictive(self, X: Any) -> dict[str, Distribution]:
        found: Any = self.posterior_
        posteriors = found if isinstance(found, Mapping) else {"y": found}
        return each({name: partial(_law, posterior, X) for name, posterior in posteriors.items()})

    def _of_predictive(self, X: Any, ask: Callable[[Distribution], Array]) -> Array:
        jobs = {name: partial(ask, law) for name, law in self._predictive(X).items()}
        return np.array(self._stacked(each(jobs).values(), -1))

    def _checked_rows(
        self, X: Any, y: Any, sample_weight: Any, *, reset: bool
    ) -> tuple[Any, Any, Array | None]:
        names = list(named_columns(y))
        X, values = validate_data(
            self, X, y, accept_sparse="csr", y_numeric=True, reset=reset, multi_output=bool(names)
        )
        counts = None if sample_weight is None else _counts(sample_weight, len(values))
        return (
            X,
            dict(zip(names, values.T, strict=True)) if names and is_frame(y) else values,
            counts,
        )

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
        tags.target_tags.multi_output = True
        return tags


def one_or_all(models: Mapping[str, Any]) -> Any:
    return Responses(models) if len(models) > 1 else models["y"]


def _means(model: Any, X: Any) -> Array:
    return finite_predictions(model, X, noise=False).means(model._model.solved)


def _law(posterior: Posterior, X: Any) -> Distribution:
    return finite_predictions(posterior, X, noise=True).distribution(posterior._joint)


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
