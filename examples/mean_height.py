"""A mean height under a prior centred on 160 cm: more rows, or a wider prior, and the data win.

Run with a path to save the figure there; without one, it is shown.
"""

import sys
import warnings

import matplotlib.pyplot as plt
import numpy as np

import bayeslin as bl

heights = np.random.default_rng(0).normal(175, 8, 1000)


def estimate(n, prior_sd):
    prior = {"Intercept": bl.Normal(160, prior_sd)}
    return bl.map_estimate("z ~ 1", {"z": heights[:n]}, prior=prior, noise=8).coef[0]


# A narrow prior 15 cm from the truth is the point here, so the warning about it is not news.
warnings.filterwarnings("ignore", "The prior contradicts the data")

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
sizes, widths = np.unique(np.geomspace(1, 1000, 30).astype(int)), np.geomspace(0.1, 100, 30)
for prior_sd in 1, 3, 10:
    left.semilogx(sizes, [estimate(n, prior_sd) for n in sizes], label=f"prior sd {prior_sd} cm")
left.semilogx(sizes, [heights[:n].mean() for n in sizes], "k:", label="sample mean")
left.set(xlabel="People measured", ylabel="MAP estimate of the mean (cm)", title="More data")
for n in 1, 10, 100:
    right.semilogx(widths, [estimate(n, prior_sd) for prior_sd in widths], label=f"n = {n}")
right.set(xlabel="Prior sd (cm)", title="A wider prior")
for ax in left, right:
    ax.axhline(160, color="grey", linestyle="--", linewidth=1, label="prior mean")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, fontsize="small", loc=(0.66, 0.1))

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
