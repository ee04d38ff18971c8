"""Many chains side by side."""

from dataclasses import dataclass

import numpy as np

from exact_model.parts import accepts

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
            sigma = model.sigma(self.scales)
            self.latent = model.noise.next_latent(self.latent, errors, sigma, self.rng)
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
        is_taken = accepts(log_density - self.log_density + log_hastings, self.rng)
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
