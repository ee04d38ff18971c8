"""Least squares on the statistics, quadrature, and Student-t laws. Arrays only."""
