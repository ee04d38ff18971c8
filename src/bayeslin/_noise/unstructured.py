"""Repeated measures, with no pattern assumed among the visits."""

from typing import Any

from bayeslin._base.errors import BayeslinError
from bayeslin._engines.noise.correlation import Correlation
from bayeslin._noise.base import Serial


class Unstructured(Serial):
    """Each visit has its own noise sd, and each pair of visits its own correlation.

    Any visits may be missing. A prediction for a visit that a fitted subject missed uses those that
    were seen, so the fit keeps the rows of such subjects. `noise_sd` is the sd at the first visit.

    Args:
        time: The column of visits, which are taken in their category's order. At most 30.
        by: The column that names each subject; or columns, as in "a:b".

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = rng.multivariate_normal([0, 1], [[1, 1.6], [1.6, 4]], 500).ravel()
    >>> rows = {"patient": np.arange(1000) // 2, "visit": ["early", "late"] * 500, "y": y}
    >>> fit = bl.mle("y ~ visit", rows, noise=bl.Unstructured("visit", by="patient"), reml=True)
    >>> fit.noise_table()["estimate"].round(1).to_dict()
    {'sd(early)': 1.0, 'sd(late)': 2.0, 'cor(early, late)': 0.8}
    """

    time: str | None = None
    by: str | None = None

    _title = "unstructured"

    @property
    def _keys(self) -> dict[str, Any]:
        if self.time is None or self.by is None:
            raise BayeslinError(
                "Unstructured needs the column of visits and that of subjects, as in "
                "Unstructured('visit', by='patient') (--time visit --by patient)."
            )
        return {"visit": self.time, "series": self.by}

    def _correlation(self, clock: Any) -> Correlation:
        from bayeslin._engines.noise.free_covariance import FreeCovariance  # which needs Numba

        return FreeCovariance(clock)
