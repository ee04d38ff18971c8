"""Which subjects were seen at which visits. Their rows may come in any order."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, counted, listing
from bayeslin._base.values import Array, shaped
from bayeslin._data.group_labels import label_texts, labels_from_array, labels_to_array, union
from bayeslin._data.level_lists import level_codes
from bayeslin._design.blocks import Block
from bayeslin._design.designs import Design
from bayeslin._design.rows import Rows
from bayeslin._design.terms.category import SeenLevels
from bayeslin._engines.noise.free_covariance import Schedule
from bayeslin._engines.noise.histories import earlier_visits, members
from bayeslin._fit.series.order import NOT_AS_FITTED, Stretch, Subjects
from bayeslin._stats.gaps import ENDLESS


@dataclass(frozen=True, eq=False)
class VisitStats:
    subjects: Subjects
    names: list[str]  # of the visits, in order
    seen: Array  # each subject's set of visits
    sds: Array  # of the response at each visit
    jumps: float  # the total of `jumps_of`
    moving: tuple[int, ...] = ()  # the groupings that change within a subject

    by_series: ClassVar[bool] = False

    @staticmethod
    def of_rows(rows: Rows, column: str) -> VisitStats:
        """`column` has the visits."""
        labels, visit_labels, responses = zip(*rows.blocks.map(_of_block), strict=True)
        names = _names(column, visit_labels)
        levels, places = union([some.levels for some in labels])
        subjects = np.concatenate([p[some.codes] for p, some in zip(places, labels, strict=True)])
        used, subjects = np.unique(subjects, return_inverse=True)
        visits = np.concatenate([_numbers(names, some) for some in visit_labels])
        order = np.lexsort([visits, subjects])
        subjects = subjects[order]
        visits = visits[order]
        y = np.concatenate(responses)[order]
        if len(twice := np.flatnonzero((np.diff(subjects) == 0) & (np.diff(visits) == 0))):
            (subject,) = label_texts(levels.take(used[subjects[twice[:1]]]))
            raise BayeslinError(
                f"The subject {subject!r} has two rows at the visit {names[visits[twice[0]]]!r}, "
                "and Unstructured needs at most one. Remove the repeat, or average the two. If "
                "subjects are numbered within sites, write by='site:patient'."
            )
        seen = np.bincount(subjects, 1 << visits).astype(np.int64)
        sds = np.array([np.std(y[visits == visit]) for visit in range(len(names))])
        jumps = float(jumps_of(subjects, visits, y).sum())
        return VisitStats(Subjects(levels.take(used)), names, seen, sds, jumps)

    @cached_property
    def clock(self) -> Schedule:
        """Once it is known that the rows can show every sd and correlation."""
        names = self.names
        is_seen = members(self.seen, len(self.names)).astype(float)
        together = is_seen.T @ is_seen
        if len(names) < 2:
            raise BayeslinError(
                f"The only visit is {names[0]!r}, so there is no correlation to learn. Leave "
                "Unstructured out."
            )
        if not together.all():
            first, second = np.argwhere(together == 0)[0]
            raise BayeslinError(
                f"No subject was seen at both of the visits {names[first]!r} and "
                f"{names[second]!r}, so their correlation cannot be learnt. Merge visits that "
                "stand for the same time, or use AR1, which needs no common schedule."
            )
        # A visit is regressed on its mean and on the visits before it, and must have noise left.
        needed = np.arange(len(names)) + 2
        if (is_short := together.diagonal() < needed).any():
            visit = int(np.argmax(is_short))
            raise BayeslinError(
                f"There are too few subjects for {len(names)} visits. The visit {names[visit]!r} "
                f"has {counted(together[visit, visit], 'subject')}, and needs at least "
                f"{needed[visit]} for its sd and correlations. Leave it out; or use AR1 or a group "
                "term, which have fewer parameters."
            )
        if not (self.sds > 1e-12 * self.sds.max()).all():
            raise BayeslinError(
                f"The response is constant at the visit {names[int(np.argmin(self.sds))]!r}, as a "
                "change from baseline is at the baseline. Leave those rows out."
            )
        return Schedule(names, self.sds / self.sds[0], len(self.seen))

    def visits_of(self, block: Block) -> Array:
        return _numbers(self.names, block.keys["visit"])

    def stretches(self, rows: Rows) -> Iterator[Stretch]:
        """Of the fitted rows. A subject's may lie anywhere, so they make one stretch."""
        blocks = list(rows.blocks)
        subjects = np.concatenate([self.subjects.find(block)[0] for block in blocks])
        visits = np.concatenate([self.visits_of(block) for block in blocks])
        if (subjects < 0).any() or (
            np.bincount(subjects, 1 << visits, len(self.seen)) > self.seen
        ).any():
            raise BayeslinError(NOT_AS_FITTED)
        order = np.lexsort([visits, subjects])
        earlier = earlier_visits(subjects[order], visits[order])
        gaps = np.where(earlier > 0, earlier, ENDLESS)
        yield Stretch(blocks, order, subjects[order], gaps, visits[order])

    def checksum(self, centre: Array) -> float:
        return self.jumps

    def recombined(self, matrix: Array) -> VisitStats:
        return self

    def to_arrays(self) -> dict[str, Array]:
        return {
            "visits_subjects": labels_to_array(self.subjects.labels),
            "visits_names": np.frombuffer(json.dumps(self.names).encode(), np.uint8),
            "visits_seen": self.seen.astype(float),
            "visits_sds": self.sds,
            "visits_jumps": np.array(self.jumps),
            "series_moving": np.array(self.moving, int),
        }

    @staticmethod
    def from_arrays(arrays: Mapping[str, Array], design: Design) -> VisitStats:
        labels = labels_from_array(arrays["visits_subjects"])
        names = json.loads(arrays["visits_names"].tobytes())[: limits.VISITS]
        # Compiled loops check no bounds, so a damaged set must not name a visit that is not there.
        seen = shaped(arrays["visits_seen"], len(labels)).astype(np.int64) % (1 << len(names))
        sds = shaped(arrays["visits_sds"], len(names))
        jumps = float(arrays["visits_jumps"])
        moving = np.arange(len(design.groupings))[arrays["series_moving"]].tolist()
        return VisitStats(Subjects(labels), names, seen, sds, jumps, tuple(moving))


def jumps_of(subjects: Array, visits: Array, y: Array) -> Array:
    """For rows in order: numbers whose total changes if a row moves to another subject or visit."""
    steps = np.diff(y, prepend=0) * (np.diff(subjects, prepend=-1) == 0)
    return np.asarray(visits * steps**2)


def _of_block(block: Block) -> tuple[Any, Any, Array]:
    if block.counts is not None and (block.counts != 1).any():
        raise BayeslinError(
            "Unstructured takes no counts, as a subject has one row at each visit. If a row is the "
            "mean of several, pass their number as weights=."
        )
    return block.keys["series"], block.keys["visit"], block.y


def _names(column: str, labels: tuple[Any, ...]) -> list[str]:
    """In the order that they would have as a category."""
    seen = SeenLevels(column, frozenset(), frozenset())
    for some in labels:
        if (
            len(np.unique(some.codes)) > limits.VISITS
            or len((seen := seen + SeenLevels.of(column, some)).used) > limits.VISITS
        ):
            raise BayeslinError(
                f"{column!r} has more than {limits.VISITS} visits, which is the limit. If it holds "
                "actual days, give the scheduled visit in its place; or use AR1."
            )
    return seen.in_order()


def _numbers(names: list[str], labels: Any) -> Array:
    """Each row's position among the visits."""
    visits = np.array(level_codes(names, labels.levels), np.int64)[labels.codes]
    if (visits < 0).any():
        unknown = labels.levels[labels.codes[np.argmin(visits)]]
        raise BayeslinError(
            f"The visit {unknown!r} was not fitted, so its noise is not known. The visits are "
            f"{listing(names)}."
        )
    return np.asarray(visits)
