"""An A/B test with a true lift of 2. Adjusting for earlier spending sharpens the answer.

Run with a path to save the figure there; without one, it is shown.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import bayeslin as bl

rng = np.random.default_rng(0)
n = 600
arm, device = rng.choice(["A", "B"], n), rng.choice(["desktop", "phone"], n)
before = rng.gamma(8, 6, n)
spend = 10 + 2 * (arm == "B") + 0.8 * before - 4 * (device == "phone") + rng.normal(0, 6, n)
data = {"spend": spend, "arm": arm, "before": before, "device": device}

fits = {
    "unadjusted": bl.fit("spend ~ arm", data),
    "with covariates": bl.fit("spend ~ arm + before + device", data),
}
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
lifts = np.linspace(-4, 8, 300)
for (name, fit), colour in zip(fits.items(), ["grey", "#0072b2"], strict=True):
    lift, chance = fit.contrast("arm[T.B]"), fit.prob("arm[T.B] > 1")
    lower, upper = lift.interval()[0]
    print(f"{name}: lift {lift.mean[0]:.2f} ({lower:.2f} to {upper:.2f}), P(>1) = {chance:.2f}")
    label = f"{name}\nP(lift > 1) = {chance:.2f}"
    left.fill_between(lifts, np.exp(lift.logpdf(lifts)), color=colour, alpha=0.45, label=label)
left.axvline(2, color="#d55e00", linestyle="--", linewidth=1.2, label="truth")
left.set(xlabel="Lift in spend, B over A", ylabel="Posterior density", ylim=(0, None))
left.spines[["top", "right"]].set_visible(False)
left.legend(frameon=False, fontsize="small")
bl.plot.coefficients(fits["with covariates"], ax=right)

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
