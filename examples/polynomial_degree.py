"""The degree of a polynomial, chosen by the evidence and by leave-one-out. The truth is cubic.

Run with a path to save the figure there; without one, it is shown.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import bayeslin as bl

rng = np.random.default_rng(0)
x = rng.uniform(-2, 2, 50)
data = {"x": x, "y": x**3 - 2.5 * x + rng.normal(0, 0.6, 50)}

# The evidence needs a proper prior on the slopes, which Shrink is.
degrees = range(1, 10)
fits = {f"degree {d}": bl.fit(f"y ~ poly(x, {d})", data, prior=bl.Shrink()) for d in degrees}
comparison = bl.compare(fits, data)
print(comparison)
table = comparison.table().loc[list(fits)]
best = table["probability"].idxmax()

figure, axes = plt.subplots(1, 3, figsize=(11, 3.7), layout="constrained")
axes[0].bar(degrees, table["probability"], color="#0072b2")
axes[0].set(title="Evidence", ylabel="Probability of the model")
axes[1].errorbar(degrees, table["elpd_diff"], table["se_diff"], fmt="o-", color="#0072b2")
axes[1].set(title="Leave-one-out", ylabel="Log score relative to the best")
for ax in axes[:2]:
    ax.set(xlabel="Degree", xticks=degrees)
    ax.spines[["top", "right"]].set_visible(False)
bl.plot.curve(fits[best], data, ax=axes[2]).set_title(best.capitalize())

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
