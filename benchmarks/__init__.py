"""Measurements of bayeslin, run by hand."""
