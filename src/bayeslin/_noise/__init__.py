"""One file for each noise model."""

from bayeslin._base.plugins import import_all

import_all(__name__)
