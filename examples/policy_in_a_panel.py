"""A road law that 16 of 40 regions passed in 2018. In these simulated data it prevents 3 crashes.

Those regions had more crashes to begin with, so a plain comparison hides the effect. Absorbing the
regions and years compares changes, and clustering allows for a region's years being alike.

Run with a path to save the figure there; without one, it is shown.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

import bayeslin as bl

data = Path(__file__).parent / "data" / "crashes.csv"
by_region = bl.Sandwich("region")
fits = {
    "plain": bl.fit("crashes ~ law + traffic", data, noise=by_region),
    "panel": bl.fit("crashes ~ law + traffic | region + year", data, noise=by_region),
}
table = bl.side_by_side(fits)
print(table.to_string())  # or to_markdown(), or to_latex()

effect = bl.effects(fits["panel"], data, "law")
(lower, upper), chance = effect.interval()[0], fits["panel"].prob("law < -2")
print(f"\nThe law changes crashes by {effect.mean[0]:.1f} ({lower:.1f} to {upper:.1f}).")
print(f"The probability that it prevents more than 2 is {chance:.2f}.")

varying = bl.fit("crashes ~ law / terrain + traffic | region + year", data, noise=by_region)
print(f"Does that differ by terrain? p = {bl.anova(varying).loc['law:terrain', 'p']:.2f}")

figure, axes = plt.subplots(2, figsize=(7, 4), sharex=True, layout="constrained")
for (name, fit), ax in zip(fits.items(), axes, strict=True):
    bl.plot.coefficients(fit, ax=ax)
    ax.set_title(name)

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
