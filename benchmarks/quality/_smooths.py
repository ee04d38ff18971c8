"""As _smooths.R, with pyGAM's grid search."""

import sys

import numpy as np
from pygam import LinearGAM

x, *responses = np.loadtxt(sys.argv[1], delimiter=",").T
found = []
for y in responses:
    gam = LinearGAM().gridsearch(x[:, None], y, progress=False)
    lower, upper = gam.confidence_intervals(x).T
    found.append(np.append(gam.predict(x), (upper - lower) / 2 / 1.96))
np.savetxt(sys.argv[2], np.transpose(found), delimiter=",")
