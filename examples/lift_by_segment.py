"""An experiment's lift in each segment. The data are simulated, with lifts of 0%, 15% and 5%.

Run with a path to save the figure there; without one, it is shown.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

import bayeslin as bl

data = Path(__file__).parent / "data" / "experiment.csv"
fit = bl.fit("spend ~ arm * segment + visits", data)

lift = bl.effects(fit, data, "arm", by="segment", relative=True)
print(bl.means(fit, data, "arm"), lift, lift.pairs(), sep="\n\n")
ax = bl.plot.effects(lift)

if len(sys.argv) > 1:
    ax.figure.savefig(sys.argv[1])
else:
    plt.show()
