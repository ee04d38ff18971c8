"""What a fit says about its groups and its noise, as frames."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._base.errors import BayeslinError, listing, suggestion
from bayeslin._base.parts import Parts
from bayeslin._base.threads import spans
from bayeslin._base.values import Array, tails
from bayeslin._design.designs import INTERCEPT, grouping_position
from bayeslin._engines.joint import GroupEffects
from bayeslin._engines.query import GroupRows, Query
from bayeslin._fit.recipe import Model
from bayeslin._present.noise import noise_parameters
from bayeslin._results.distribution import Distribution
from bayeslin._results.targets import Targets

if TYPE_CHECKING:
    import pandas as pd


def _groups_of(model: Model[Any]) -> GroupEffects:
    groups: GroupEffects | None = model.solved.groups
    if groups is None:
        raise BayeslinError("This fit has no group terms. Add one, as in y ~ x + (1 | g).")
    return groups


def group_table(model: Model[Any], level: float) -> pd.DataFrame:
    tails(level)
    rows = _groups_of(model).scale_table(level)
    return _frame(model, rows, ["mean", "sd", "median", "lower", "upper"]).rename_axis("name")


def noise_table(model: Model[Any], level: float) -> pd.DataFrame:
    tails(level)
    if not model.recipe.noise.is_modelled:
        raise BayeslinError("This fit has no noise model. Its one parameter is noise_sd.")
    return _frame(model, noise_parameters(model, level), ["mean", "sd", "lower", "upper"])


def _frame(model: Model[Any], rows: dict[str, Array], columns: list[str]) -> pd.DataFrame:
    """A sandwich takes the scales at their peak, so it has only the first of the columns."""
    import pandas as pd

    columns = columns if model.recipe.method == "bayes" else ["estimate"]
    values = [
        np.pad(row, (0, len(columns) - len(row)), constant_values=np.nan) for row in rows.values()
    ]
    return pd.DataFrame(values, list(rows), columns, float)


def find_grouping(model: Model[Any], name: str | None) -> int:
    _groups_of(model)
    names = [group.name for group in model.priors.groups]
    if name is None and len(names) > 1:
        raise BayeslinError(f"Name one of the groupings {listing(names)}.")
    if (k := 0 if name is None else grouping_position(model.stats._design, name)) is not None:
        return k
    raise BayeslinError(f"There is no grouping {name!r}. {suggestion(str(name), names)}")


def group_effects(model: Model[Any], name: str | None, level: float) -> pd.DataFrame:
    import pandas as pd

    from bayeslin._data.group_labels import label_order, label_texts

    k = find_grouping(model, name)
    joint = model.solved.joint
    groups = model.priors.groups
    terms = {
        c: n for term in groups[k].terms for c, n in zip(term.columns, term.names, strict=True)
    }
    if groups[k].is_absorbed and sum(group.is_absorbed for group in groups) == 1:
        terms[0] = INTERCEPT
    if not terms:
        raise BayeslinError(
            "With several absorbed groupings, the data fix only the sums of their effects. "
            "Use predict() for those."
        )
    assert model.stats._groups is not None
    labels = model.stats._groups.labels[k]
    columns = sorted(terms)
    order = label_order(labels)
    figures = []
    for column in columns:
        targets = Parts(partial(spans, len(order), 1 << 16)).map(
            partial(_targets, model, k, column, order)
        )
        effects = Distribution(joint, targets)
        figures.append(np.column_stack([effects.mean, effects.sd, effects.interval(level)]))
    frame = pd.DataFrame(
        np.stack(figures, axis=1).reshape(-1, 4), columns=["mean", "sd", "lower", "upper"]
    )
    if model.recipe.method != "bayes" and k in _groups_of(model).confounded.groupings:
        frame *= np.nan  # they depend on how the variation is divided, which is arbitrary
    frame.insert(0, "term", [terms[column] for column in columns] * len(order))
    frame.insert(
        0, "level", np.repeat(np.array(label_texts(labels.take(order)), object), len(columns))
    )
    return frame


def _targets(model: Model[Any], k: int, column: int, order: Array, span: slice) -> Targets:
    """One effect of some levels. An absorbed one is the level's own intercept."""
    shape = (span.stop - span.start, len(model.priors.groups))
    centre = model.solved.coordinates.centre
    rows = GroupRows(
        np.zeros(shape, int), np.zeros((*shape, column + 1)), np.broadcast_to("", shape)
    )
    rows.levels[:, k] = order[span]
    rows.Z[:, k, column] = 1
    is_intercept = model.priors.groups[k].is_absorbed and not column
    x = np.broadcast_to(
        -centre[:-1] if is_intercept else np.zeros(model.priors.k), (shape[0], model.priors.k)
    )
    return Targets(shape[0], Query(x, groups=rows), centre[-1] * is_intercept)
