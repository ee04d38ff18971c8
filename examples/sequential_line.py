"""A line learnt one point at a time. The last posterior is that of one fit to all the points.

Run with a path to save the figure there; without one, it is shown.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import bayeslin as bl

rng = np.random.default_rng(1)
truth, noise = (-0.3, 0.5), 0.2
x = rng.uniform(-1, 1, 20)
y = truth[0] + truth[1] * x + rng.normal(0, noise, 20)

prior = {("Intercept", "x"): bl.Normal(sd=0.7)}
fits = [bl.fit("y ~ x", {"x": x[:0], "y": y[:0]}, prior=prior, noise=noise)]
for i in range(20):
    fits.append(fits[-1].update({"x": x[i : i + 1], "y": y[i : i + 1]}))

figure, axes = plt.subplot_mosaic(
    "abe;cde", figsize=(11, 5), width_ratios=[1, 1, 1.7], layout="constrained"
)
shown = [0, 1, 2, 20]
for panel, n in zip("abcd", shown, strict=True):
    seen = {"x": x[:n], "y": y[:n]} if n else None
    ax = bl.plot.curve_draws(fits[n], seen, grid=[-1, 1], size=15, ax=axes[panel])
    ax.set(title=f"n = {n}" if n else "Prior", ylim=(-1.5, 1.5))
    if n < 20:
        ax.get_legend().remove()
bl.plot.contours([fits[n] for n in shown], truth=truth, ax=axes["e"]).set_ylabel("Slope")

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
