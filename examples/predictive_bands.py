"""Predictive bands after 1, 2, 4 and 25 points: narrow near the data, wide away from them.

Run with a path to save the figure there; without one, it is shown.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import bayeslin as bl

rng = np.random.default_rng(3)
grid, noise = np.linspace(0, 1, 200), 0.2
x = rng.uniform(0, 1, 25)
y = np.sin(2 * np.pi * x) + rng.normal(0, noise, 25)


def basis(x):
    return np.exp(-0.5 * ((x[:, None] - np.linspace(0, 1, 9)) / 0.12) ** 2)


figure, axes = plt.subplots(2, 2, figsize=(9, 6), sharex=True, sharey=True, layout="constrained")
figure.get_layout_engine().set(hspace=0.06)
for ax, n in zip(axes.flat, [1, 2, 4, 25], strict=True):
    fit = bl.fit(basis(x[:n]), y[:n], prior=bl.Normal(sd=0.7), noise=noise, intercept=False)
    bl.plot.curve(fit, x[:n], y[:n], basis=basis, grid=grid, ax=ax)
    ax.plot(grid, np.sin(2 * np.pi * grid), "--", color="#d55e00", linewidth=1.2)
    ax.set_title(f"n = {n}")
    ax.label_outer()
    if n < 25:
        ax.get_legend().remove()
figure.suptitle("The dashed line is the truth", fontsize="medium")

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
