"""A sine, fitted with 24 Gaussian bumps to many samples of 25 points, at three penalties.

Run with a path to save the figure there; without one, it is shown.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import bayeslin as bl

rng = np.random.default_rng(0)
x, grid, noise = np.linspace(0, 1, 25), np.linspace(0, 1, 200), 0.3


def sine(x):
    return np.sin(2 * np.pi * x)


def basis(x):
    return np.exp(-0.5 * ((x[:, None] - np.linspace(0, 1, 24)) / 0.05) ** 2)


samples = sine(x) + rng.normal(0, noise, (100, len(x)))
figure, axes = plt.subplot_mosaic("abc;ddd", figsize=(9, 6.5), layout="constrained")
for panel, penalty in zip("abc", [0.003, 1, 30], strict=True):
    fits = np.array([bl.ridge(basis(x), y, penalty=penalty).predict(basis(grid)) for y in samples])
    ax = axes[panel]
    lines = ax.plot(grid, fits[:20].T, color="#0072b2", linewidth=0.6, alpha=0.35)
    lines[0].set_label("single fits")
    ax.plot(grid, fits.mean(axis=0), color="#d55e00", linewidth=2, label="their average")
    ax.plot(grid, sine(grid), "k--", linewidth=1.2, label="truth")
    ax.set(title=f"λ = {penalty}", xlabel="x", ylim=(-1.9, 1.9))
    ax.spines[["top", "right"]].set_visible(False)
    axes["d"].axvline(penalty, color="grey", linewidth=0.8, linestyle=":")
axes["c"].legend(frameon=False, fontsize="small")

terms = bl.exact_bias_variance(
    basis(x),
    sine(x),
    noise=noise,
    penalties=np.geomspace(1e-3, 100, 100),
    X_test=basis(grid),
    truth_test=sine(grid),
)
bl.plot.bias_variance(terms, ax=axes["d"])

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
