"""Sizes beyond which input is refused. docs/limits.md gives the reasons."""

FORMULA_CHARACTERS = 200_000
EXPRESSION_CHARACTERS = 2_000
TERMS = 50_000
INTERACTION_ORDER = 8
POWER = 64
DEGREE = 30
SPLINE_COLUMNS = 500
SURFACE_COLUMNS = 2_500
LEVELS = 5_000
COLUMNS = 50_000
# The factor of the statistics has min(rows, columns) × columns entries: this is 3.2 GB.
FACTOR_ENTRIES = 400_000_000
# Beyond this, rounding in the log density is no longer small beside 1.
ROWS = 1e13
RECORD_BYTES = 32 << 20
# Squares, and sums of squares, must stay within float64.
MAGNITUDE = 1e140
# An autocorrelated model keeps statistics for each distinct gap between times.
GAPS = 200_000
# Their covariance has 465 parameters, each of which takes a pass to find its standard error.
VISITS = 30
TESTED_TERMS = 2_000
# A covariance matrix is worked out at each of up to 96 nodes.
COVARIANCE_ROWS = 2_000
# The posterior of sparse rows decomposes a square matrix of their shorter side.
SPARSE_SIDE = 20_000
SMOOTHS = 32
GROUPINGS = 8
GROUP_COLUMNS = 12
# Effects outside the largest grouping and those nested with it are factored densely. This is
# 800 MB for each matrix, and a fit holds two.
CROSSED_EFFECTS = 10_000
# Beside a correlation, each effect of a grouping that changes within a series is a dense column.
MOVING_EFFECTS = 500
# A model that goes through its rows many times holds this many bytes of them, and the rest in a
# temporary file. It holds more of rows that were dense and in memory already.
SHELF_BYTES, SHELF_BYTES_IN_MEMORY = 1 << 26, 1 << 30
