"""Rank-normalised split R-hat and bulk effective sample size (Vehtari et al. 2021).

Both take (quantities, chains, draws), and give one number for each quantity.
"""

import numpy as np
from scipy import special

from bayeslin._base.values import Array


def _split(values: Array) -> Array:
    half = values.shape[2] // 2
    return np.concatenate([values[..., :half], values[..., -half:]], axis=1)


def _normal_scores(values: Array) -> Array:
    """Tied draws share the mean of their ranks."""
    size = values.shape[1] * values.shape[2]
    scores = np.empty((len(values), size))
    usual = special.ndtri((np.arange(size) + 0.625) / (size + 0.25))
    for row, draws in zip(scores, values.reshape(-1, size), strict=True):
        order = np.argsort(draws)
        row[order] = usual
        ordered = draws[order]
        repeats = np.flatnonzero(ordered[1:] == ordered[:-1])
        # Folding ties the two draws beside the median. Their order moves R-hat by about 1e-5.
        repeats = repeats[:0] if len(repeats) == 1 and repeats[0] == 0 else repeats
        tied = np.union1d(repeats, repeats + 1)
        ends = [np.searchsorted(ordered, ordered[tied], side) for side in ("left", "right")]
        row[order[tied]] = special.ndtri(((ends[0] + ends[1] - 1) / 2 + 0.625) / (size + 0.25))
    return scores.reshape(values.shape)


def _variances(z: Array) -> tuple[Array, Array]:
    """Within chains, and the estimate of the whole that adds the variance between them."""
    within = z.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / z.shape[2]) + z.mean(axis=2).var(axis=1, ddof=1)


@np.errstate(divide="ignore", invalid="ignore")  # stuck chains; or two values, which fold to one
def r_hat(values: Array) -> Array:
    """The worse of the figures for location and for spread."""
    halves = _split(values)
    folded = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
    ratios = [
        whole / within
        for within, whole in (_variances(_normal_scores(v)) for v in (halves, folded))
    ]
    return np.asarray(np.sqrt(np.fmax(*ratios)))


def effective_size(values: Array) -> Array:
    z = _normal_scores(_split(values))
    n = z.shape[2]
    total = z.shape[1] * z.shape[2]
    within, whole = _variances(z)
    spectrum = np.fft.rfft(z - z.mean(axis=2, keepdims=True), 2 * n)
    autocovariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1))[:, :n] / n
    correlation = 1 - (within[:, None] - autocovariance) / whole[:, None]
    correlation[:, 0] = 1
    # Geyer: sums of neighbouring lags count while they stay positive, and may not rise.
    pairs = correlation[:, : n - 1 : 2] + correlation[:, 1::2]
    time = 2 * np.minimum.accumulate(np.maximum(pairs, 0), axis=1).sum(axis=1) - 1
    return np.asarray(total / np.maximum(time, 1 / np.log10(total)))
