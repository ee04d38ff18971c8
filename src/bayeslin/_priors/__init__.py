"""One file for each prior. They are values, and hold no data."""

from bayeslin._base.plugins import import_all

import_all(__name__)
