"""A slow and exact posterior for any model whose parts combine. It uses nothing of bayeslin's.

The model is y = Dw + σe, with p(σ) ∝ 1/σ. Each term gives some of the columns D. Given its scales,
its coefficients are w = Tu, where each u is flat or standard normal. Given the noise's scales and
latent variables, a matrix W makes We standard normal. So all of u can be integrated out:

    log p(y | scales, latent) = log|W| − n log σ − ½ log|A| − ½ (zᵀz − bᵀA⁻¹b) + a constant,
    B = WDT/σ,    z = Wy/σ,    A = BᵀB + diag(u is not flat),    b = Bᵀz.

`sample` moves the scales by Metropolis steps on that density, and the latent variables by Gibbs
steps. `sandwich` takes the scales at its peak.

A new prior or term is a subclass of `Term`. A new correlation is a `Noise` that whitens, and a new
likelihood is a `Noise` with latent variables. Many independent chains run side by side, so scales,
σ and all that depends on them have the chains as their first axis.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, special
from scipy.interpolate import BSpline


def log_half_cauchy(log_scale):
    """The density of the logarithm of a half-Cauchy(0, 1) variable, up to a constant."""
    return -np.log(np.cosh(log_scale))


def diagonal(values):
    return values[:, :, None] * np.eye(values.shape[1])


def indicators(labels):
    return (labels[:, None] == np.unique(labels)).astype(float)


class Part:
    """A part of a model, with `size` unknown scales. Each scale ranges over the whole line."""

    size = 0

    def log_prior(self, scales):
        """The density of the scales, up to a constant."""
        return np.zeros(len(scales))


class Term(Part):
    """Columns, and the prior of their coefficients."""

    is_flat = False

    def __init__(self, columns):
        self.columns = np.asarray(columns, float)
        self.width = self.columns.shape[1]

    def sds(self, scales, sigma):
        """The coefficients' prior sds, where they are independent. σ has the shape (chains, 1)."""
        raise NotImplementedError

    def root(self, scales, sigma):
        """T, of shape (chains, width, width)."""
        return diagonal(np.broadcast_to(self.sds(scales, sigma), (len(scales), self.width)))

    def named(self, scales, sigma):
        """The quantities to report, by name."""
        return {}


class Flat(Term):
    """An intercept, absorbed levels, or slopes with no prior."""

    is_flat = True

    def sds(self, scales, sigma):
        return 1.0


class Normal(Term):
    """wⱼ ~ N(0, sd²), in natural units."""

    def __init__(self, columns, sd):
        super().__init__(columns)
        self.sd = sd

    def sds(self, scales, sigma):
        return self.sd


class Laplace(Term):
    """wⱼ ~ Laplace(0, b), which is N(0, 2b²vⱼ) with vⱼ exponential. The scales are log vⱼ."""

    def __init__(self, columns, b):
        super().__init__(columns)
        self.b = b
        self.size = self.width

    def log_prior(self, scales):
        return (scales - np.exp(scales)).sum(axis=1)

    def sds(self, scales, sigma):
        return self.b * np.sqrt(2 * np.exp(scales))


class Shrink(Term):
    """On d columns of unit sd, wⱼ ~ N(0, σ²τ²/d) with τ half-Cauchy. The scale is log τ."""

    size = 1

    def log_prior(self, scales):
        return log_half_cauchy(scales[:, 0])

    def sds(self, scales, sigma):
        return sigma * np.exp(scales) / np.sqrt(self.width) / self.columns.std(axis=0)


class Horseshoe(Term):
    """On d columns of unit sd, wⱼ ~ N(0, σ²τ²κⱼ²/d). The scales are log τ and each log κⱼ."""

    def __init__(self, columns):
        super().__init__(columns)
        self.size = 1 + self.width

    def log_prior(self, scales):
        return log_half_cauchy(scales).sum(axis=1)

    def sds(self, scales, sigma):
        tau = np.exp(scales[:, :1])
        kappa = np.exp(scales[:, 1:])
        return sigma * tau * kappa / np.sqrt(self.width) / self.columns.std(axis=0)


class SpikeAndSlab(Term):
    """On d columns of unit sd, wⱼ is N(0, σ²τ²) with probability π, and otherwise 0.

    τ is half-Cauchy, and π ~ Beta(1, d/expected − 1). Each column has a uniform variable, and is in
    if that is under π. The scales are log τ, the logit of π, and the logits of those variables.
    """

    def __init__(self, columns):
        super().__init__(columns)
        self.size = 2 + self.width
        self.expected = min(5, self.width / 2)

    def log_prior(self, scales):
        def log_beta(logit, b):
            return special.log_expit(logit) + b * special.log_expit(-logit)

        share = log_beta(scales[:, 1], self.width / self.expected - 1)
        uniforms = log_beta(scales[:, 2:], 1).sum(axis=1)
        return log_half_cauchy(scales[:, 0]) + share + uniforms

    def sds(self, scales, sigma):
        is_in = scales[:, 2:] < scales[:, 1:2]
        return is_in * sigma * np.exp(scales[:, :1]) / self.columns.std(axis=0)


class Bends(Term):
    """What a cubic spline of k coefficients adds to a straight line.

    Its slope is a random walk, made orthogonal to a line over the rows. Its prior variance averages
    σ²τ², and √τ is half-Cauchy. The scale is log √τ, which has its peak where log τ does.
    """

    size = 1

    def __init__(self, x, k):
        knots = np.pad(np.quantile(np.unique(x), np.linspace(0, 1, k - 2)), 3, "edge")
        places = (knots[1:-3] + knots[2:-2] + knots[3:-1]) / 3
        lengths = (places[2:] - places[:-2]) / 2
        hinges = np.maximum(places[:, None] - places[1:-1], 0) * np.sqrt(lengths)
        bends = BSpline(knots, hinges, 3)(x)
        line = np.column_stack([np.ones(len(x)), x])
        bends -= line @ np.linalg.lstsq(line, bends)[0]
        super().__init__(bends / np.sqrt((bends**2).sum(axis=1).mean()))

    def log_prior(self, scales):
        return log_half_cauchy(scales[:, 0])

    def sds(self, scales, sigma):
        return sigma * np.exp(2 * scales)


class Pooled(Term):
    """Effects for each level of a grouping."""


class Intercepts(Pooled):
    """Each level's intercept is N(0, σ²s²) with s half-Cauchy. The scale is log s."""

    size = 1

    def __init__(self, labels, name):
        super().__init__(indicators(labels))
        self.name = name

    def log_prior(self, scales):
        return log_half_cauchy(scales[:, 0])

    def sds(self, scales, sigma):
        return sigma * np.exp(scales)

    def named(self, scales, sigma):
        return {f"sd(Intercept | {self.name})": self.sds(scales, sigma)[:, 0]}


class InterceptsAndSlopes(Pooled):
    """With x centred and at unit sd, each level's intercept and slope are N(0, σ²LLᵀ).

    The scales are the logs of two half-Cauchy sds, and atanh of a correlation that is LKJ(2).
    """

    size = 3

    def __init__(self, labels, name, x):
        levels = indicators(labels)
        standard = (x - x.mean()) / x.std()
        super().__init__(np.hstack([levels, levels * standard[:, None]]))
        self.name = name
        self.at_zero = np.array([1, -x.mean() / x.std()])

    def log_prior(self, scales):
        # LKJ(2) is proportional to 1 − r², and so is the derivative of r = tanh(scale).
        correlation = -4 * np.log(np.cosh(scales[:, 2]))
        return log_half_cauchy(scales[:, :2]).sum(axis=1) + correlation

    def _level_root(self, scales, sigma):
        L = np.zeros((len(scales), 2, 2))
        L[:, 0, 0] = np.exp(scales[:, 0])
        L[:, 1, 0] = np.exp(scales[:, 1]) * np.tanh(scales[:, 2])
        L[:, 1, 1] = np.exp(scales[:, 1]) / np.cosh(scales[:, 2])
        return sigma[:, :, None] * L

    def root(self, scales, sigma):
        return np.kron(self._level_root(scales, sigma), np.eye(self.width // 2))

    def named(self, scales, sigma):
        """The intercept that is reported is the one at x = 0."""
        sd = np.linalg.norm(self.at_zero @ self._level_root(scales, sigma), axis=1)
        return {f"sd(Intercept | {self.name})": sd}


class Noise(Part):
    """Independent normal noise of one size, and the base of every other kind."""

    has_latent = False

    def whitened(self, rows, scales, latent):
        """W times the rows [D y], and log|W|."""
        return rows[None], 0.0

    def first_latent(self, chains, n):
        return None

    def next_latent(self, latent, errors, scales, rng):
        """A step that keeps the law of the latent variables, given e = (y − Dw)/σ."""
        raise NotImplementedError

    def named(self, scales, latent):
        return {}


class Spread(Noise):
    """A row's log sd is log σ + γz, with z centred and at unit sd. The scale is γ ~ N(0, 5²)."""

    size = 1

    def __init__(self, column, name):
        self.name = name
        self.unit = column.std()
        self.z = (column - column.mean()) / self.unit

    def log_prior(self, scales):
        return -((scales[:, 0] / 5) ** 2) / 2

    def whitened(self, rows, scales, latent):
        log_sds = scales * self.z
        return rows * np.exp(-log_sds)[:, :, None], -log_sds.sum(axis=1)

    def named(self, scales, latent):
        return {f"log_sd:{self.name}": scales[:, 0] / self.unit}


class AR1(Noise):
    """Stationary series in which a step adds the variance σ². Rows are in order, one step apart.

    ρ has the prior (1 − ρ²)^−½. The scale is atanh ρ.
    """

    size = 1

    def __init__(self, labels):
        self.is_first = np.append(True, labels[1:] != labels[:-1])

    def log_prior(self, scales):
        return np.log1p(-(np.tanh(scales[:, 0]) ** 2)) / 2

    def whitened(self, rows, scales, latent):
        rho = np.tanh(scales)[:, :, None]
        steps = rows - rho * np.roll(rows, 1, axis=0)
        steps[:, self.is_first] = rows[self.is_first] * np.sqrt(1 - rho**2)
        return steps, self.is_first.sum() * np.log1p(-(rho.ravel() ** 2)) / 2

    def named(self, scales, latent):
        return {"rho": np.tanh(scales[:, 0])}


class StudentT(Noise):
    """Each e is normal, with a Gamma(ν/2, rate ν/2) precision. ν ~ Gamma(2, rate 0.1), cut at 1.

    The latent variables are ν and the precisions.
    """

    has_latent = True

    def whitened(self, rows, scales, latent):
        _, precisions = latent
        return rows * np.sqrt(precisions)[:, :, None], np.log(precisions).sum(axis=1) / 2

    def first_latent(self, chains, n):
        return np.full(chains, 4.0), np.ones((chains, n))

    def next_latent(self, latent, errors, scales, rng):
        """ν moves with the precisions integrated out, since given them it could barely move."""

        def log_density(df):
            """The density of log(ν − 1), given the errors."""
            constant = special.gammaln((df + 1) / 2) - special.gammaln(df / 2) - np.log(df) / 2
            kernel = -(df + 1) / 2 * np.log1p(errors**2 / df[:, None]).sum(axis=1)
            prior = np.log(df) - 0.1 * df
            return errors.shape[1] * constant + kernel + prior + np.log(df - 1)

        df, _ = latent
        for _ in range(3):
            offered = 1 + (df - 1) * np.exp(0.8 * rng.normal(size=len(df)))
            df = np.where(_accepts(log_density(offered) - log_density(df), rng), offered, df)
        nu = df[:, None]
        return df, rng.gamma((nu + 1) / 2, 2 / (nu + errors**2))

    def named(self, scales, latent):
        return {"df": latent[0]}


class LogSigma(Part):
    """p(σ) ∝ 1/σ is flat in log σ."""

    size = 1


class Model:
    """`names` are those of the first columns, whose coefficients are reported."""

    def __init__(self, y, terms, noise, names):
        self.terms = terms
        self.noise = noise
        self.names = names
        self.rows = np.column_stack([*(term.columns for term in terms), y])
        self.is_proper = np.concatenate([np.full(term.width, not term.is_flat) for term in terms])
        self.parts = [LogSigma(), noise, *terms]
        self.size = sum(part.size for part in self.parts)
        self.scales_of = _spans(self.parts, [part.size for part in self.parts])
        self.columns_of = _spans(terms, [term.width for term in terms])

    def sigma(self, scales):
        return np.exp(scales[:, :1])

    def root(self, scales):
        """The terms' T along a diagonal, and then a 1 that leaves y as it is."""
        width = self.rows.shape[1]
        T = np.zeros((len(scales), width, width))
        T[:, -1, -1] = 1
        for term, columns in self.columns_of.items():
            T[:, columns, columns] = term.root(scales[:, self.scales_of[term]], self.sigma(scales))
        return T

    def products(self, scales, latent):
        """The cross-products of W[D y], and log|W|. Only the noise changes them."""
        noise_scales = scales[:, self.scales_of[self.noise]]
        rows, log_determinant = self.noise.whitened(self.rows, noise_scales, latent)
        return rows.mT @ rows, log_determinant

    def factor(self, scales, products):
        """The Cholesky factor of [[A, b], [bᵀ, zᵀz]]."""
        T = self.root(scales) / self.sigma(scales)[:, :, None]
        return np.linalg.cholesky(T.mT @ products[0] @ T + np.diag(np.append(self.is_proper, 0)))

    def log_density(self, scales, products):
        """The posterior density of the scales, given the latent variables."""
        pivots = self.factor(scales, products).diagonal(axis1=1, axis2=2)
        noise = products[1] - len(self.rows) * scales[:, 0]
        likelihood = noise - np.log(pivots[:, :-1]).sum(axis=1) - pivots[:, -1] ** 2 / 2
        prior = sum(part.log_prior(scales[:, span]) for part, span in self.scales_of.items())
        return likelihood + prior

    def moments(self, scales, products):
        """The means and variances of the reported coefficients, given all but the coefficients."""
        F = self.factor(scales, products)
        reported = self.root(scales)[:, : len(self.names), :-1]
        loadings = np.linalg.solve(F[:, :-1, :-1], reported.mT)
        return (F[:, -1:, :-1] @ loadings)[:, 0], (loadings**2).sum(axis=1)

    def drawn_errors(self, scales, products, rng):
        """e = (y − Dw)/σ, at a draw of the coefficients given all else."""
        F = self.factor(scales, products)
        shifted = rng.normal(F[:, -1, :-1])
        u = np.linalg.solve(F[:, :-1, :-1].mT, shifted[:, :, None])
        w = (self.root(scales)[:, :-1, :-1] @ u)[:, :, 0]
        return (self.rows[:, -1] - w @ self.rows[:, :-1].T) / self.sigma(scales)

    def named(self, scales, latent):
        sigma = self.sigma(scales)
        found = {"noise_sd": sigma[:, 0]}
        for term in self.terms:
            found |= term.named(scales[:, self.scales_of[term]], sigma)
        return found | self.noise.named(scales[:, self.scales_of[self.noise]], latent)


def _spans(owners, sizes):
    ends = np.cumsum(sizes)
    return {o: slice(end - size, end) for o, size, end in zip(owners, sizes, ends, strict=True)}


def _accepts(log_ratio, rng):
    return -rng.exponential(size=len(log_ratio)) < log_ratio


CHAINS = 64
_WARM_UP_ROUNDS = (10, 10, 20, 20, 30, 60)  # Each round's sweeps shape the next one's proposals.
_SWEEPS_BETWEEN_LOOKS = 50
_PROPOSAL_DF = 5
# Beyond this a Cholesky factor can fail, and a scale's prior has about 10⁻⁵ of its mass.
_FARTHEST_SCALE = 12


class _Proposal:
    """Offers for one part's scales, shaped like some earlier draws of them."""

    def __init__(self, draws):
        self.centre = draws.mean(axis=0)
        self.root = np.linalg.cholesky(np.atleast_2d(np.cov(draws.T)))

    def nearby(self, current, rng):
        """A step of a random walk, and the log of its Hastings ratio."""
        step = rng.normal(size=current.shape) @ self.root.T
        return current + 2 * step / np.sqrt(len(self.centre)), 0.0

    def afresh(self, current, rng):
        """A draw from a Student-t, and the log of its Hastings ratio."""
        stretch = np.sqrt(_PROPOSAL_DF / rng.chisquare(_PROPOSAL_DF, (len(current), 1)))
        offered = self.centre + stretch * rng.normal(size=current.shape) @ self.root.T
        return offered, self._log_density(current) - self._log_density(offered)

    def _log_density(self, scales):
        squares = (np.linalg.solve(self.root, (scales - self.centre).T) ** 2).sum(axis=0)
        return -(_PROPOSAL_DF + len(self.centre)) / 2 * np.log1p(squares / _PROPOSAL_DF)


class _Chains:
    def __init__(self, model, rng):
        self.model = model
        self.rng = rng
        self.scales = 0.5 * rng.normal(size=(CHAINS, model.size))
        # σ starts near the sd of y. From far below, heavy tails would take long to let it rise.
        self.scales[:, 0] += np.log(model.rows[:, -1].std())
        self.latent = model.noise.first_latent(CHAINS, len(model.rows))
        self.products = model.products(self.scales, self.latent)
        self.log_density = model.log_density(self.scales, self.products)
        self._shape_proposals(self.scales)
        for sweeps in _WARM_UP_ROUNDS:
            self._shape_proposals(np.vstack([self.sweep() for _ in range(sweeps)]))

    def _shape_proposals(self, draws):
        spans = self.model.scales_of.items()
        self.proposals = {part: _Proposal(draws[:, span]) for part, span in spans if part.size}

    def sweep(self):
        """Move each part's scales and then the latent variables, and return the scales."""
        model = self.model
        for part, proposal in self.proposals.items():
            # Fresh draws mix faster, and the walk frees a chain from where they seldom land.
            self._move(part, proposal.afresh if self.rng.random() < 0.7 else proposal.nearby)
        if model.noise.has_latent:
            errors = model.drawn_errors(self.scales, self.products, self.rng)
            noise_scales = self.scales[:, model.scales_of[model.noise]]
            self.latent = model.noise.next_latent(self.latent, errors, noise_scales, self.rng)
            self.products = model.products(self.scales, self.latent)
            self.log_density = model.log_density(self.scales, self.products)
        return self.scales

    def _move(self, part, offer):
        model = self.model
        span = model.scales_of[part]
        offered = self.scales.copy()
        offered[:, span], log_hastings = offer(self.scales[:, span], self.rng)
        is_too_far = np.abs(offered).max(axis=1) > _FARTHEST_SCALE
        offered[is_too_far] = self.scales[is_too_far]
        products = model.products(offered, self.latent) if part is model.noise else self.products
        log_density = model.log_density(offered, products)
        is_taken = _accepts(log_density - self.log_density + log_hastings, self.rng)
        self.scales = np.where(is_taken[:, None], offered, self.scales)
        self.log_density = np.where(is_taken, log_density, self.log_density)
        if part is model.noise:
            matrix = np.where(is_taken[:, None, None], products[0], self.products[0])
            self.products = matrix, np.where(is_taken, products[1], self.products[1])


@dataclass(frozen=True)
class Estimate:
    """A posterior mean and sd. Both Monte Carlo errors are in units of that sd."""

    mean: float
    sd: float
    mean_error: float = 0.0
    sd_error: float = 0.0

    @staticmethod
    def of_chains(means, squares):
        """From each chain's average of a quantity and of its square. The chains are independent."""
        mean = means.mean()
        variances = squares - 2 * mean * means + mean**2
        sd = np.sqrt(variances.mean())
        mean_error = means.std(ddof=1) / np.sqrt(len(means)) / sd
        sd_error = variances.std(ddof=1) / np.sqrt(len(means)) / (2 * sd**2)
        return Estimate(float(mean), float(sd), float(mean_error), float(sd_error))


def sample(model, error, seed=0):
    """Name → `Estimate`, from chains that run until each Monte Carlo error is under `error`.

    A coefficient's moments are averages of its exact ones given the rest, and not of draws.
    """
    chains = _Chains(model, np.random.default_rng(seed))
    names = [*model.names, *model.named(chains.scales, chains.latent)]
    sums = np.zeros((len(names), CHAINS))
    squares = np.zeros((len(names), CHAINS))
    sweeps = 0
    while True:
        for _ in range(_SWEEPS_BETWEEN_LOOKS):
            scales = chains.sweep()
            means, variances = model.moments(scales, chains.products)
            values = np.vstack([means.T, *model.named(scales, chains.latent).values()])
            sums += values
            squares += values**2
            squares[: len(model.names)] += variances.T
            sweeps += 1
        found = list(map(Estimate.of_chains, sums / sweeps, squares / sweeps))
        if all(max(each.mean_error, each.sd_error) < error for each in found):
            return dict(zip(names, found, strict=True))


def peak(model):
    """The scales of greatest posterior density, of shape (1, size). The best of a few searches.

    Where every prior is relative to σ, maximising over log σ leaves the same function of the other
    scales as integrating over it does. Then σ² is the penalised sum of squares over n − flat.
    """

    def loss(point):
        return -model.log_density(point[None], model.products(point[None], None))[0]

    bounds = [(-8, 8)] * model.size
    searches = [
        optimize.minimize(loss, np.full(model.size, start), bounds=bounds, jac="3-point", tol=1e-12)
        for start in (-1.5, 0.0, 1.5)
    ]
    return min(searches, key=lambda search: search.fun).x[None]


def sandwich(model, clusters):
    """Name → `Estimate` of each reported coefficient, from A⁻¹(meat + P)A⁻¹ with the CR2 meat.

    The scales are at their peak. Pooled effects are counted as noise, so the rows are whitened by
    their covariance too. They must be nested in the clusters.
    """
    scales = peak(model)
    T = model.root(scales)[0, :-1, :-1]
    is_pooled = np.concatenate([np.full(t.width, isinstance(t, Pooled)) for t in model.terms])
    noise_scales = scales[:, model.scales_of[model.noise]]
    rows = model.noise.whitened(model.rows, noise_scales, None)[0][0] / model.sigma(scales)
    columns = rows[:, :-1] @ T
    Z = columns[:, is_pooled]
    lower = np.linalg.cholesky(np.eye(len(rows)) + Z @ Z.T)
    X = linalg.solve_triangular(lower, columns[:, ~is_pooled], lower=True)
    y = linalg.solve_triangular(lower, rows[:, -1], lower=True)

    P = np.diag(model.is_proper[~is_pooled].astype(float))
    bread = np.linalg.inv(X.T @ X + P)
    u = bread @ X.T @ y
    residuals = y - X @ u
    meat = np.zeros(P.shape)
    for is_in in indicators(clusters).T.astype(bool):
        values, vectors = np.linalg.eigh(np.eye(is_in.sum()) - X[is_in] @ bread @ X[is_in].T)
        # An absorbed level fits its cluster exactly in one direction, which is left out.
        is_kept = values > 1e-9
        adjustment = (vectors[:, is_kept] / np.sqrt(values[is_kept])) @ vectors[:, is_kept].T
        score = X[is_in].T @ adjustment @ residuals[is_in]
        meat += np.outer(score, score)

    reported = T[: len(model.names), ~is_pooled]
    means = reported @ u
    sds = np.sqrt(np.diag(reported @ bread @ (meat + P) @ bread @ reported.T))
    return dict(zip(model.names, map(Estimate, means.tolist(), sds.tolist()), strict=True))
