"""Means and effects: averages of the design's rows, and the posterior of their predictions."""
