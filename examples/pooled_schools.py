"""Forty schools, half of them given a programme that does nothing.

A fit that ignores the schools often finds an effect, as it does with this seed.

Run with a path to save the figure there; without one, it is shown.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import bayeslin as bl

rng = np.random.default_rng(2)
sizes, quality = rng.integers(2, 60, 40), rng.normal(0, 5, 40)
school = np.repeat(np.arange(40), sizes)
score = 60 + quality[school] + rng.normal(0, 10, len(school))
data = {"score": score, "programme": school % 2, "school": school}

plain, pooled = bl.fit("score ~ programme", data), bl.fit("score ~ programme + (1 | school)", data)
for name, fit in ("ignoring schools", plain), ("pooling schools", pooled):
    print("{}: the programme adds {:.1f} to {:.1f}".format(name, *fit.interval()[1]))

# A small school's own average is mostly noise, so pooling pulls it towards the others.
averages = np.bincount(school, score) / sizes
estimates = pooled.predict({"programme": np.arange(40) % 2, "school": np.arange(40)})
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4.5), layout="constrained")
left.vlines(sizes, averages, estimates, color="grey", linewidth=0.8)
left.plot(sizes, averages, "o", color="grey", markerfacecolor="white", label="its own average")
left.plot(sizes, estimates, "o", color="#0072b2", label="pooled")
left.set(xlabel="Pupils in the school", ylabel="Expected score")
left.spines[["top", "right"]].set_visible(False)
left.legend(frameon=False, fontsize="small")
bl.plot.group_effects(pooled, ax=right)

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()
