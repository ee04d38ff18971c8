"""Each whitens the rows, given its scales and any latent variables."""

import numpy as np
from scipy import special

from exact_model.parts import Part, above, accepts


class Noise(Part):
    """Independent normal noise of one size, and the base of every other kind."""

    has_latent = False

    def whitened(self, rows, scales, latent):
        """W times the rows [D y], and log|W|."""
        return rows[None], 0.0

    def first_latent(self, chains, n):
        return None

    def next_latent(self, latent, errors, sigma, rng):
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

    def next_latent(self, latent, errors, sigma, rng):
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
            df = np.where(accepts(log_density(offered) - log_density(df), rng), offered, df)
        nu = df[:, None]
        return df, rng.gamma((nu + 1) / 2, 2 / (nu + errors**2))

    def named(self, scales, latent):
        return {"df": latent[0]}


class Unstructured(Noise):
    """Subjects of m rows each, in order. The first visit's sd is σ, and each other log sd is flat.

    The correlations R have the density |R|^(m(m − 1)/2 − 1) · Π |R without visit i|^(−(m + 1)/2),
    under which each is uniform. The scales are the log sds, and atanh of the partial correlations.
    """

    def __init__(self, m):
        self.m = m
        self.size = m - 1 + m * (m - 1) // 2

    def _root(self, scales):
        """Of R."""
        partial = np.zeros((len(scales), self.m, self.m)) + np.eye(self.m)
        partial[:, *np.tril_indices(self.m, -1)] = np.tanh(scales[:, self.m - 1 :])
        left = np.cumprod(np.sqrt(1 - partial[:, :, :-1] ** 2), axis=2)
        return partial * np.concatenate([np.ones((len(scales), self.m, 1)), left], axis=2)

    def log_prior(self, scales):
        m, root = self.m, self._root(scales)
        R = root @ root.mT
        minors = (np.delete(np.delete(R, i, 1), i, 2) for i in range(m))
        density = (m * (m - 1) / 2 - 1) * np.linalg.slogdet(R)[1]
        density -= (m + 1) / 2 * sum(np.linalg.slogdet(minor)[1] for minor in minors)
        # The Jacobian of Lewandowski, Kurowicka and Joe (2009), and that of tanh.
        columns = np.tril_indices(m, -1)[1]
        return density - np.log(np.cosh(scales[:, m - 1 :])) @ (m - columns)

    def whitened(self, rows, scales, latent):
        sds = np.exp(np.column_stack([np.zeros(len(scales)), scales[:, : self.m - 1]]))
        root = sds[:, :, None] * self._root(scales)
        white = np.linalg.inv(root)[:, None] @ rows.reshape(-1, self.m, rows.shape[1])
        log_determinant = -len(rows) / self.m * np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return white.reshape(len(scales), *rows.shape), log_determinant

    def named(self, scales, latent):
        root = self._root(scales)
        return {"cor(0, 1)": root[:, 1, 0], "cor(2, 3)": (root[:, 2] * root[:, 3]).sum(axis=1)}


class Censored(Noise):
    """Some rows are known only to lie below their y. The latent variables are how far below."""

    has_latent = True

    def __init__(self, is_censored):
        self.is_censored = is_censored

    def whitened(self, rows, scales, latent):
        rows = np.repeat(rows[None], len(latent), axis=0)
        rows[:, :, -1] -= latent
        return rows, np.zeros(len(latent))

    def first_latent(self, chains, n):
        return np.zeros((chains, n))

    def next_latent(self, latent, errors, sigma, rng):
        return self.is_censored * sigma * (errors + above(-errors, rng))
