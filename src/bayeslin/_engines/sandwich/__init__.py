"""Least squares with sandwich standard errors."""
