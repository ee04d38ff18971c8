"""A forecast whose slope drifts. Forgetting keeps up with it; remembering everything does not.

Run with a path to save the figure there; without one, it is shown.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import bayeslin as bl

rng = np.random.default_rng(0)
days = np.arange(600)
slope = 2 + 1.5 * np.tanh((days - 300) / 80)
heat = rng.normal(0, 3, len(days))
demand = 50 + slope * heat + rng.normal(0, 1.5, len(days))

figure, ax = plt.subplots(figsize=(7.5, 4), layout="constrained")
errors = {}
for discount, colour in (1.0, "grey"), (0.95, "#0072b2"):
    fit = bl.fit("demand ~ heat", {"demand": demand[:20], "heat": heat[:20]})
    misses, bands = [], []
    for day in days[20:]:
        today = {"demand": demand[day], "heat": heat[day]}
        misses.append(demand[day] - fit.predict(today)[0])
        fit = fit.update(today, discount=discount)
        bands.append(fit.interval()[1])
    errors[discount] = np.sqrt(np.mean(np.square(misses)))
    label = f"discount {discount:g}: forecast error {errors[discount]:.2f}"
    ax.fill_between(days[20:], *np.transpose(bands), color=colour, alpha=0.4, lw=0, label=label)
ax.plot(days, slope, "--", color="#d55e00", label="truth")
ax.set(xlabel="Day", ylabel="Demand per degree, 95% interval")
ax.spines[["top", "right"]].set_visible(False)
ax.legend(frameon=False)

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
