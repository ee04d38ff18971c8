"""scikit-learn estimators. They need the `sklearn` extra."""

from bayeslin._base.errors import BayeslinError, import_extra


class _MissingExtra(BayeslinError, ImportError):
    """Code that guards an optional import catches `ImportError`."""


try:
    import_extra("sklearn", "sklearn")
except BayeslinError as error:
    raise _MissingExtra(str(error)) from error.__cause__
else:
    from bayeslin.sklearn._bayesian import BayesianRegressor
    from bayeslin.sklearn._map import MAPRegressor

__all__ = ["BayesianRegressor", "MAPRegressor"]
