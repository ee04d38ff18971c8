"""Least squares, ridge and the lasso on 30 rows, where only 3 of 20 columns matter.

Run with a path to save the figure there; without one, it is shown.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import bayeslin as bl

rng = np.random.default_rng(0)
truth = np.zeros(20)
truth[:3] = 3, -2, 1.5
X = rng.normal(size=(30, 20)) + 0.7 * rng.normal(size=(30, 1))
y = X @ truth + rng.normal(0, 3, 30)

fits = {"Least squares": bl.mle(X, y), "Ridge": bl.ridge(X, y), "Lasso": bl.lasso(X, y)}
errors = {name: np.linalg.norm(fit.coef[1:] - truth) for name, fit in fits.items()}

figure, axes = plt.subplots(1, 3, figsize=(11, 5), sharex=True, sharey=True, layout="constrained")
figure.get_layout_engine().set(wspace=0.08)
for ax, (name, fit) in zip(axes, fits.items(), strict=True):
    bl.plot.coefficients(fit, ax=ax)
    (marks,) = ax.plot(truth, range(20), "|", color="#d55e00", markersize=11, mew=2)
    ax.set_title(name, loc="left")
    ax.set_xlabel(f"Coefficient ({errors[name]:.2f} from the truth)")
axes[-1].legend([marks], ["truth"], loc="lower right", frameon=False)

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
