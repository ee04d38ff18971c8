"""The general source, which goes through the rows again for each η.

    rows → scale → take the correlation out → reweight → statistics

The rows are held as the columns [Z C g e]. Z multiplies their effects, and C is an orthonormal
basis of X. A reference fit splits y − X·theta into its effects g and its residual e. Reweighting
takes its residuals from that reference, which stays fixed until `reference` moves it, so that
the density of the scales is smooth.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from bayeslin._base.threads import ordered_map, spans
from bayeslin._base.values import Array
from bayeslin._engines.basis import Basis, with_response
from bayeslin._engines.noise.likelihood import Reweighting
from bayeslin._engines.noise.markov import Markov
from bayeslin._engines.noise.model import NoiseModel, Sites
from bayeslin._engines.noise.spread import LevelNoise
from bayeslin._engines.query import Past, Query
from bayeslin._engines.sources.base import PlainRows, Source, Ungrouped, Whitened
from bayeslin._engines.sources.kept import DISCOUNTED, MOST_REPORTED, Kept
from bayeslin._engines.sources.shelf import Piece, Shelf
from bayeslin._stats.factors import factor_of
from bayeslin._stats.gaps import ENDLESS
from bayeslin._stats.moments import compressed

if TYPE_CHECKING:  # these need Numba
    from bayeslin._engines.noise.kalman import Filter

_PIECE_VALUES = 1 << 19  # in smaller pieces, the threads would mostly wait for each other
_FAR = 0.8  # a relative change in a row's whitened residual
_HIDDEN = 1e9  # the variance of a row that is left out, over that of the others
EFFECTS, RESIDUAL = -2, -1  # the places of g and e


@dataclass(frozen=True, eq=False)
class FittedRows:
    """Some rows of the fit. Those of a series come in time order."""

    query: Query  # its noise is 1 / weight
    y: Array  # measured from the coordinates' centre
    counts: Array | None
    positions: Array  # among all the rows that were read
    series: Array | None = None
    gaps: Array | None = None
    times: Array | None = None
    folds: Array | None = None

    def __getitem__(self, rows: slice | Array) -> FittedRows:
        parts: Any = (None if part is None else part[rows] for part in vars(self).values())
        return FittedRows(*parts)


@dataclass(frozen=True, eq=False)
class White:
    """A piece at one η, before it is reweighted."""

    piece: Piece
    effects: Array
    columns: Array  # [Z C g e], which may be the piece's own
    scale: Array  # what each row is still to be multiplied by
    half_log: float
    counts: Array | float

    @property
    def values(self) -> Array:
        """Z."""
        return np.ascontiguousarray(self.columns[:, : self.effects.shape[1]])

    @property
    def residuals(self) -> Array:
        return np.asarray(self.columns[:, RESIDUAL] * self.scale)


class RowSource(Source):
    def __init__(
        self,
        plain: PlainRows,
        noise: NoiseModel,
        rows: Iterable[FittedRows],
        theta: Array,
        noise_sd: float,
        most_bytes: int,
    ) -> None:
        """The first reference is `theta`, with no effects. `noise_sd` is a first guess.

        Beyond `most_bytes`, the rows are kept on disk.
        """
        super().__init__(plain, noise)
        self._grouped = grouped = plain.grouped
        self._basis = grouped.basis if grouped else Basis.of(plain.system)
        self.columns = (grouped or self._basis).columns[: self._basis.rank, :-1]  # X = C·this
        self.theta = theta
        self.eta = noise.start(noise_sd)
        self.reweighting = Reweighting()
        self.far = _FAR  # how far from the reference the rows' Gaussians are trusted
        self.reach = np.zeros(len(noise.spread.names) if noise.spread else 0)  # the largest |z|
        self.by_side = np.zeros(3)  # the rows censored below, those observed, and those above
        self._n_series = self._n_noise_levels = 0
        self.shelf = Shelf(most_bytes)
        n_loads = grouped.layout.n_loads if grouped else 0
        self._width = width = n_loads + self._basis.rank + 2
        n_rows = 0
        for some in rows:
            for piece in self._pieces(some, max(_PIECE_VALUES // width, 4 * width)):
                self.shelf.append(piece)
                n_rows += len(piece["columns"])
        self.pass_cost = 5e5 + n_rows * (30 + width * (5 + width / 20))

    @property
    def start(self) -> Array:
        """That of the reference."""
        return self.eta

    def drop_tails(self) -> None:
        """Take the noise for normal from now on."""
        noise = self.noise
        self.noise = replace(noise, likelihood=None)
        self.eta = np.delete(self.eta, noise.of_likelihood)[: self.noise.size]

    def _pieces(self, rows: FittedRows, size: int) -> Iterator[Piece]:
        return (self._piece(rows[span]) for span in spans(len(rows.y), size) if span.stop)

    def _piece(self, rows: FittedRows) -> Piece:
        query = rows.query
        n = len(rows.y)
        assert query.noise is not None
        piece: Piece = {"effects": np.zeros((n, 0), np.int64)}
        values = np.zeros((n, 0))
        if self._grouped and query.groups:
            piece["effects"], values, _ = self._grouped.layout.loads(query.groups)
        x = np.column_stack([np.ones(n), query.x]) if self.plain.priors.absorbs else query.x
        in_basis = x @ self._basis.matrix[:-1, : self._basis.rank]
        residual = rows.y - query.x @ self.theta
        # Compiled loops go along the rows. NumPy is far quicker down the columns.
        is_by_row = bool(self._grouped or self.noise.correlation)
        columns = np.zeros(
            (n, values.shape[1] + self._basis.rank + 2), order="C" if is_by_row else "F"
        )
        columns[:, : values.shape[1]] = values
        columns[:, values.shape[1] : EFFECTS] = in_basis
        columns[:, RESIDUAL] = residual
        piece["columns"] = columns
        if (query.noise != 1).any():
            piece["root_weights"] = query.noise**-0.5
        if rows.counts is not None:
            piece["counts"] = rows.counts.astype(float)
        if rows.folds is not None:
            piece["folds"] = rows.folds
        if spread := self.noise.spread:
            piece["z"] = spread.standard(query.spread, n)
            self.reach = np.maximum(self.reach, np.abs(piece["z"]).max(axis=0))
        if query.noise_levels is not None:
            piece["noise_levels"] = query.noise_levels
            piece["weights"] = np.ones(n)
            self._n_noise_levels = max(self._n_noise_levels, query.noise_levels.max() + 1)
        if query.sides is not None:
            piece["sides"] = query.sides
            self.by_side += np.bincount(query.sides.astype(int) + 1, rows.counts, 3)
            if query.noise_levels is not None:
                piece["censored_sizes"] = np.abs(query.sides)
        if self.noise.is_reweighted:
            piece["variances"] = np.zeros(n)
            piece["positions"] = rows.positions
        if rows.series is not None:
            piece |= self._order(rows)
            if self.noise.likelihood and self.plain.priors.pools:
                # A series' first row alone may fix its level's effect, or leave it free, so a
                # change in the groups' sds can take it any distance from its reference.
                piece["is_first"] = np.asarray(rows.gaps == ENDLESS)
            self._n_series = max(self._n_series, rows.series.max() + 1)
        return piece

    def at(self, eta: Array, left_out: int | None = None) -> Whitened:
        """`left_out` is a fold, whose rows then count for next to nothing."""
        level_noise, level_constant = self.level_noise(eta)
        weigh = partial(self._weighted, eta, level_noise)
        pieces = self.each(weigh, eta, left_out)
        if self._grouped is None:
            factors, half_logs = zip(*pieces, strict=True)
            factor = compressed(np.vstack(factors)) @ with_response(self.columns, self.theta)
            return Whitened(Ungrouped(factor), sum(half_logs) - level_constant, level_noise)
        from bayeslin._engines.levels.gathering import Gathering

        gathering = Gathering(self._grouped.layout, self._basis.rank + 1)
        half_log = -level_constant
        for (effects, columns), piece_half_log in pieces:
            gathering.add(effects, columns)
            half_log += piece_half_log
        rows = self._grouped.whitened(gathering.products(), self.theta)
        return Whitened(rows, half_log, level_noise)

    def each(self, work: Any, eta: Array, left_out: int | None = None) -> Iterator[Any]:
        """The results of `work` on each whitened piece, in order."""
        if self.noise.correlation:  # a filter must take the pieces one after another
            kalman = self._filter(eta)
            return map(work, (self._white(eta, kalman, left_out, piece) for piece in self.shelf))
        whiten = partial(self._white, eta, None, left_out)
        return ordered_map(lambda piece: work(whiten(piece)), self.shelf)

    def _order(self, rows: Any) -> Piece:
        """What the filter needs to know of the rows' places in their series."""
        from bayeslin._engines.noise.kalman import order_of

        assert isinstance(self.noise.correlation, Markov)
        return order_of(self.noise.correlation, rows.series, rows.gaps)

    def _filter(self, eta: Array) -> Any:
        from bayeslin._engines.noise.kalman import Filter

        assert isinstance(self.noise.correlation, Markov)
        point = eta[self.noise.of_correlation]
        return Filter(self.noise.correlation, point, self._n_series, self._width)

    @np.errstate(all="ignore")  # far out in the scales there is no mass
    def _white(
        self, eta: Array, kalman: Filter | None, left_out: int | None, piece: Piece
    ) -> White:
        effects, columns = piece["effects"], piece["columns"]
        if self._grouped and self._grouped.layout.moving:
            values, others = np.hsplit(columns, [effects.shape[1]])
            effects, values = self._grouped.layout.unmixed(effects, values)
            columns = np.hstack([values, others])
        counts: Any = piece.get("counts", 1.0)
        scale = piece.get("root_weights", np.ones(1))
        log_sds: Any = 0.0
        if self.noise.spread:
            log_sds = self.noise.spread.log_sds(piece["z"], eta[None, self.noise.of_spread])[:, 0]
            scale = scale * np.exp(-log_sds)
        hidden = 0.0 if left_out is None else _HIDDEN * (piece["folds"] == left_out)
        if kalman:
            columns = columns * scale[:, None]
            scale = np.ones(1)
            log_sds = log_sds + np.log(kalman.whiten(columns, piece, hidden)) / 2
        elif left_out is not None:
            counts = counts / (1 + hidden)
        return White(piece, effects, columns, scale, float(np.sum(counts * log_sds)), counts)

    def sites(
        self, eta: Array, level_noise: LevelNoise | None, piece: Piece, t: Array, variances: Array
    ) -> Sites:
        levels = (level_noise, piece["noise_levels"]) if level_noise else None
        sides = piece.get("sides")
        caution = self._caution(eta, piece)
        return self.noise.sites(eta, t, variances, self.reweighting, levels, sides, caution)

    def _caution(self, eta: Array, piece: Piece) -> Array | None:
        """Far from the reference, a row's Gaussian could promise more than the row can give."""
        moves = np.full(1, eta[-1] - self.eta[-1] if self.noise.holds_sd else 0.0)
        if self.noise.spread:
            slopes = (eta - self.eta)[None, self.noise.of_spread]
            moves = moves + self.noise.spread.log_sds(piece["z"], slopes)[:, 0]
        moves = np.abs(moves)
        if self.noise.correlation:
            points = np.array([eta, self.eta])[:, self.noise.of_correlation]
            moves += self.noise.correlation.turn(points)
        if "is_first" in piece:
            moves = np.where(piece["is_first"], np.inf, moves)
        if moves.max() < self.far / 20:
            return None
        return np.asarray(-np.expm1(-((moves / self.far) ** 4))) if self.far else np.ones(1)

    @np.errstate(all="ignore")
    def _weighted(self, eta: Array, level_noise: LevelNoise | None, white: White) -> Any:
        """The piece's rows [Z C y] with noise σ, or their factor; and its part of `half_log`."""
        residuals = white.residuals
        half_log = white.half_log
        mass = white.counts
        if self.noise.is_reweighted:
            sd = self.noise.sd_at(eta)
            variances = white.piece["variances"]
            sites = self.sites(eta, level_noise, white.piece, residuals / sd, variances)
            residuals = sd * sites.pull / sites.precision
            half_log -= float(np.sum(mass * sites.log_constant))
            if "sides" in white.piece:  # a probability is not divided by the row's sd
                censored = mass * np.abs(white.piece["sides"])
                half_log -= float(np.sum(censored * np.log(sd / white.scale)))
            mass = mass * sites.precision
        root = np.sqrt(mass)
        columns = white.columns[:, :RESIDUAL] * (white.scale * root)[:, None]
        columns[:, -1] += residuals * root
        if self._grouped:
            return (white.effects, columns), half_log
        return factor_of(columns), half_log

    @np.errstate(all="ignore")
    def level_noise(self, eta: Array) -> tuple[LevelNoise | None, float]:
        if not self.noise.is_pooled:
            return None, 0.0
        sd = np.exp(eta[-1])

        def sums(white: White) -> list[Array]:
            piece = white.piece
            t = white.residuals / sd
            counts = np.broadcast_to(white.counts, len(t))
            squares = counts * piece["weights"] * (t * t + piece["variances"])
            observed = counts * (piece.get("sides", 0) == 0)
            censored = counts * piece.get("censored_sizes", 0)
            return [piece["noise_levels"], squares, observed, censored]

        totals = np.zeros((3, self._n_noise_levels))
        for levels, *by_row in self.each(sums, eta):
            for total, values in zip(totals, by_row, strict=True):
                np.add.at(total, levels, values)
        squares, observed, censored = totals
        kappa = np.exp(eta[self.noise.of_spread][-1])
        levels, constant = LevelNoise.of(squares, observed + censored, kappa)
        # A censored row's site already has all that its level's noise does to it.
        return levels, constant - float(censored @ np.log(levels.precision[:-1])) / 2

    def kept(self, etas: Array, usual: Array) -> Kept:
        distinct = np.unique(etas, axis=0)
        whitened = [self.at(eta) for eta in distinct]
        discounted, n_discounted = self._discounted(usual)
        ends = self._ends(usual) if self.noise.correlation else None
        return Kept(
            self.plain,
            self.noise,
            distinct,
            whitened,
            self.theta,
            self.reweighting,
            ends,
            discounted,
            n_discounted,
            self.by_side[::2],
        )

    def _discounted(self, eta: Array) -> tuple[Array, int]:
        """The positions and weights of the rows that count least, and how many count little."""
        lowest = np.zeros((0, 2))
        count = 0
        if self.noise.likelihood is None:
            return lowest, count
        level_noise = self.level_noise(eta)[0]

        def low_rows(white: White) -> Array:
            piece = white.piece
            t = white.residuals / np.exp(eta[-1])
            weights = self.sites(eta, level_noise, piece, t, piece["variances"]).weight
            # A censored row that agrees with the fit says little, but is no outlier.
            is_low = (weights < DISCOUNTED) & (piece.get("sides", 0) * t >= 0)
            return np.column_stack([piece["positions"][is_low], weights[is_low]])

        for rows in self.each(low_rows, eta):
            count += len(rows)
            lowest = np.vstack([lowest, rows])
            lowest = lowest[np.lexsort(lowest.T)[:MOST_REPORTED]]
        return lowest, count

    def _ends(self, eta: Array) -> Past:
        """The state in which the rows leave each series."""
        kalman = self._filter(eta)
        n_loads = self._width - self._basis.rank - 2
        effects = np.zeros((self._n_series, n_loads), np.int64)
        for piece in self.shelf:
            effects[piece["series"]] = self._white(eta, kalman, None, piece).effects
        return self._past(kalman.states[:, None], effects, kalman.doubts)

    def _past(self, columns: Array, effects: Array, doubts: Array) -> Past:
        """From a few rows [Z C g e] for each series."""
        values, in_basis, rest = np.split(columns, [effects.shape[1], EFFECTS], axis=2)
        x = in_basis @ self.columns
        return Past(x, x @ self.theta + rest.sum(axis=2), effects, values, doubts)
