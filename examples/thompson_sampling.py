"""Thompson sampling: act on one posterior draw, see the reward, update, and repeat.

Run with a path to save the figure there; without one, it is shown.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import bayeslin as bl

rng = np.random.default_rng(0)
rounds, n_offers, n_features = 1500, 4, 5
truth = rng.normal(size=(n_offers, n_features))  # each offer suits different customers
customers = rng.normal(size=(rounds, n_features))
expected = customers @ truth.T

# With no rows, a fit is its prior.
nothing = np.zeros((0, n_features))
models = [bl.fit(nothing, [], prior=bl.Normal(0, 1), noise=1, intercept=False)] * n_offers
chosen = np.zeros(rounds, int)
for t, x in enumerate(customers):
    offer = chosen[t] = np.argmax([model.sample(1, rng)[0] @ x for model in models])
    models[offer] = models[offer].update(x, expected[t, offer] + rng.normal())

regret = expected.max(axis=1) - expected[np.arange(rounds), chosen]
at_random = expected.max(axis=1) - expected.mean(axis=1)
print(f"Reward lost: {regret.sum():.0f}, against {at_random.sum():.0f} by choosing at random")

figure, ax = plt.subplots(figsize=(6.5, 4), layout="constrained")
ax.plot(at_random.cumsum(), color="grey", label="choosing at random")
ax.plot(regret.cumsum(), color="#0072b2", label="Thompson sampling")
ax.set(xlabel="Customers", ylabel="Reward lost to the best offer", ylim=(0, 4 * regret.sum()))
ax.spines[["top", "right"]].set_visible(False)
ax.legend(frameon=False)

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
