"""Censored rows that leave some coefficient or level with no estimate, in the user's own names."""

import numpy as np

from bayeslin._base.errors import BayeslinError, counted, listing
from bayeslin._engines.sources.rows import RowSource
from bayeslin._engines.sources.separation import censored_levels, separation
from bayeslin._fit.statistics import SufficientStats

_A_PART = 1e-4  # of the largest column's part in a direction


def check_not_separated(source: RowSource, stats: SufficientStats) -> None:
    if not source.by_side[1]:
        raise BayeslinError(
            "Every row is censored, so nothing shows how far beyond the limits the response lies. "
            "Check the limits, which are in the response column's own units: rows at or below "
            "lower are censored, as are those at or above upper."
        )
    priors = source.plain.priors
    for k, group in enumerate(priors.groups):
        if group.is_absorbed and len(levels := censored_levels(source, k)):
            from bayeslin._data.group_labels import label_texts

            assert stats._groups is not None
            labels = label_texts(stats._groups.labels[k].take(levels))
            raise BayeslinError(
                f"Every row is censored in {counted(len(levels), 'level')} of {group.name!r} "
                f"({listing(labels, 4)}), and such a level may lie any distance beyond the limit. "
                f"Pool the levels, with (1 | {stats._design.groupings[k].written}), or leave those "
                "rows out."
            )
    if found := separation(source):
        first = int(priors.intercept)
        parts = np.abs(found.direction[first:]) * stats._moments.scales(centred=False)[:-1]
        names = np.array(stats._design.slopes)[parts > _A_PART * parts.max()].tolist()
        raise BayeslinError(
            f"There is no estimate for {listing(names, 6)}, which can take "
            f"{counted(found.n_rows, 'censored row')} any distance beyond the limit and move no "
            "other row. That happens when all the rows of a level are censored. Merge that level "
            "with another, pool the levels with (1 | g), or give fit() a prior such as Normal or "
            "Shrink."
        )
