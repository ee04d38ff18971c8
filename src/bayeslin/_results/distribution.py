"""The posterior of some quantities: predictions, contrasts or coefficients."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._base import limits
from bayeslin._base.errors import BayeslinError, counted
from bayeslin._base.figures import figure
from bayeslin._base.parts import Parts
from bayeslin._base.threads import ordered_map, spans
from bayeslin._base.values import Array, Seed, floats, frozen, generator, tails, whole
from bayeslin._engines.joint import JointPosterior
from bayeslin._engines.query import Draws, Query
from bayeslin._present.display import Shown, Summary
from bayeslin._results.targets import Gaps, Targets

_ROWS_SHOWN = 20
_KEPT_VALUES = 1 << 22  # rows beyond this are read again for each question, not copied
_PIECE_VALUES = 1 << 17  # rows × components at a time: this stays in the cache


class Distribution(Shown):
    """The posterior of m quantities. Arguments broadcast against the m rows.

    Made by a fit's `predictive`. `Effects` is one too.

    >>> rows = {"x": [1, 2, 3, 4, 5, 6], "y": [3.1, 4.9, 7.2, 8.8, 11.3, 12.9]}
    >>> at_seven = bl.fit("y ~ x", rows).predictive({"x": [7]})
    >>> at_seven.mean.round(1), at_seven.cdf(14.5).round(2)
    (array([15.]), array([0.08]))
    """

    def __init__(self, joint: JointPosterior, targets: Parts[Targets]) -> None:
        self._joint, self._targets = joint, targets
        kept: list[Targets] = []
        means = []
        size = 0
        gaps = Gaps()
        for part, mean in targets.map(partial(_with_mean, joint)):
            means.append(mean)
            size = size + part.query.x.size + len(part.query.x)
            gaps = gaps + part.gaps
            if size <= _KEPT_VALUES:
                kept.append(replace(part, query=part.query[np.arange(len(part.query.x))]))
        self._is_kept = size <= _KEPT_VALUES
        if self._is_kept:
            self._targets = Parts.of(kept, is_light=True)  # each question starts its own threads
        self._centre = frozen(np.concatenate(means))
        gaps.report()

    def _over(self, answer: Callable[[Targets, slice], Array]) -> Array:
        """Answer for each part, given its rows among the m, and put the answers end to end."""

        def checked(numbered: tuple[int, Targets]) -> Array:
            start, part = numbered
            rows = slice(start, start + part.n)
            if not self._is_kept and not np.array_equal(
                part.mean(self._joint), self._centre[rows], equal_nan=True
            ):
                raise BayeslinError(
                    "The rows have changed since predictive() was called. Call it again."
                )
            return part.spread_out(answer(part, rows))

        return np.concatenate(list(self._targets.numbered(lambda part: part.n).map(checked)))

    def _of_parts(self, answer: Callable[[Targets], Array]) -> Array:
        return self._over(lambda part, _: answer(part))

    def _evaluate(self, method: str, argument: Array) -> Array:
        """One of the `Marginals` methods, at every element of the broadcast argument."""
        m = len(self._centre)
        shape = broadcast_shape(argument, m)
        is_shared = argument.shape[-1:] in ((), (1,)) or m == 1
        table = argument.reshape(-1, 1 if is_shared else m)

        def answer(part: Targets, rows: slice) -> Array:
            if m == 1 and len(part.query.x):  # many values for one quantity: treat them as rows
                query = part.query[np.zeros(len(table), int)]
                return _evaluate_all(self._joint, method, query, part.offset, table.T).T
            values = table[:, 0] if is_shared else part.pick(table[:, rows].T).T
            return _evaluate_all(self._joint, method, part.query, part.offset, values)

        return self._over(answer).T.reshape(shape)

    @property
    def mean(self) -> Array:
        """Shape (m,)."""
        return self._centre

    @cached_property
    def median(self) -> Array:
        """Shape (m,)."""
        return self.quantile(0.5)

    def _cumulant(self, t: float) -> Array:
        return self._evaluate("cumulant", np.asarray(t))

    @cached_property
    def sd(self) -> Array:
        """Shape (m,). Infinite where the tails are too heavy to have one."""
        return frozen(self._over(lambda part, _: standard_deviation(self._joint, part.query)))

    @cached_property
    def cov(self) -> Array:
        """Shape (m, m), for up to 2,000 rows. They share coefficients, groups and AR(1) noise."""
        check_covariance_size(m := len(self._centre))
        parts = list(self._targets)
        query = Query.joined([part.query for part in parts])
        kept = np.concatenate([part.spread_out(np.ones(len(part.query.x))) for part in parts]) == 1
        cov = np.full((m, m), np.nan)
        if kept.any():
            cov[np.ix_(kept, kept)] = self._joint.covariance(query)
        return frozen(cov)

    def interval(self, level: float = 0.95) -> Array:
        """The central interval with probability `level`, shape (m, 2)."""
        return self.quantile(np.array(tails(level))[:, None]).T

    def quantile(self, q: ArrayLike) -> Array:
        """The value with probability `q` below it."""
        q = floats(q, "q")
        if not np.all((q >= 0) & (q <= 1)):
            raise BayeslinError("q must be a probability, between 0 and 1.")
        at_end = (q == 0) | (q == 1)
        result = self._evaluate("quantile", np.where(at_end, 0.5, q))
        if at_end.any():
            return result + np.where(at_end, np.copysign(np.inf, q - 0.5), 0)
        return result

    def cdf(self, y: ArrayLike) -> Array:
        """The probability of a value at or below `y`."""
        return self._evaluate("cdf", self._values(y))

    def prob(self, above: ArrayLike | None = None, below: ArrayLike | None = None) -> Array:
        """The probability that each quantity is above one value, below another, or between them.

        A relative effect is a fraction, so 5% is 0.05.
        """
        if above is None and below is None:
            raise BayeslinError("Give a threshold, as in prob(above=0) or prob(above=-1, below=1).")
        is_range = above is not None and below is not None
        if is_range and np.any(floats(above, "above") > floats(below, "below")):
            raise BayeslinError("above must be less than below, for a range between them.")
        # A value that equals a threshold, as a spike at zero may, is on neither side of it.
        under = 1 if below is None else self.cdf(np.nextafter(floats(below, "below"), -np.inf))
        return np.asarray(np.maximum(under - (0 if above is None else self.cdf(above)), 0))

    def logpdf(self, y: ArrayLike) -> Array:
        """The log density at `y`."""
        return self._evaluate("logpdf", self._values(y))

    def _values(self, y: ArrayLike) -> Array:
        values = floats(y, "y")
        return values[:, 0] if values.shape == (len(self.mean), 1) else values  # y as a column

    def sample(self, size: int, seed: Seed = None) -> Array:
        """Joint draws, shape (size, m): each uses one draw of the coefficients for all m."""
        rng = generator(seed)
        return self._sample(self._joint.draw(whole(size, "size"), rng), rng).T

    def _sample(self, draws: Draws, rng: np.random.Generator) -> Array:
        parts = []
        for part in self._targets:
            values = np.reshape(part.offset, (-1, 1)) + draws.expected(part.query)
            if part.query.noise is not None:
                values += draws.noise(part.query, rng).T
            parts.append(part.spread_out(values))
        return np.concatenate(parts)

    def _summary(self) -> Summary:
        m = len(self._centre)
        ends = self.interval()
        rows = [
            [str(i), *(figure(value, self.sd[i]) for value in (self.mean[i], self.sd[i], *ends[i]))]
            for i in range(min(m, _ROWS_SHOWN))
        ]
        notes = [f"{m - _ROWS_SHOWN:,} more rows are not shown."] if m > _ROWS_SHOWN else []
        header = ["", "mean", "sd", "2.5%", "97.5%"]
        return Summary(f"Distribution of {counted(m, 'value')}", {}, header, rows, notes)


def broadcast_shape(argument: Array, m: int) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(argument.shape, (m,))
    except ValueError:
        raise BayeslinError(
            f"Pass one value, or one for each of the {m} rows, not an array of shape "
            f"{argument.shape}."
        ) from None


def check_covariance_size(m: int) -> None:
    if m > limits.COVARIANCE_ROWS:
        raise BayeslinError(
            f"cov is for at most {limits.COVARIANCE_ROWS:,} rows, and there are more. For a sum or "
            "any other function of many rows, use sample()."
        )


def _with_mean(joint: JointPosterior, part: Targets) -> tuple[Targets, Array]:
    return part, part.mean(joint)


def _pieces(joint: JointPosterior, query: Query) -> list[slice]:
    return spans(len(query.x), _PIECE_VALUES // max(joint.size, len(joint.theta) // 16))


def standard_deviation(joint: JointPosterior, query: Query) -> Array:
    sd: Array = np.sqrt(
        np.concatenate([joint.variance(query[rows]) for rows in _pieces(joint, query)])
    )
    return sd


def _evaluate_all(
    joint: JointPosterior, method: str, query: Query, offset: float | Array, arguments: Array
) -> Array:
    """(rows, J) answers for J arguments, each one number or one for each row of the query."""
    offsets = np.broadcast_to(offset, len(query.x))
    piece = partial(_evaluate_piece, joint, method, query, offsets, arguments)
    return np.concatenate(list(ordered_map(piece, _pieces(joint, query))))


def _evaluate_piece(
    joint: JointPosterior, method: str, query: Query, offsets: Array, arguments: Array, rows: slice
) -> Array:
    marginals = joint.marginals(query[rows])
    offset = offsets[rows]
    answers = np.empty((rows.stop - rows.start, len(arguments)))
    for j, argument in enumerate(arguments if arguments.ndim == 1 else arguments[:, rows]):
        if method == "quantile":
            answers[:, j] = offset + marginals.quantile(np.asarray(argument))
        elif method == "cumulant":
            answers[:, j] = offset * argument + marginals.cumulant(np.asarray(argument))
        else:
            answers[:, j] = getattr(marginals, method)(argument - offset)
    return answers
