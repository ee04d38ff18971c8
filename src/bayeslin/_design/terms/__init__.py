"""One file for each kind of term: what it learns from the rows, and its columns."""

from bayeslin._base.plugins import import_all

import_all(__name__)
