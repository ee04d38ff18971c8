"""Figures of fits and of their checks.

Each function draws on `ax`, or on a new pyplot figure if there is none, and returns the axes.
"""

from bayeslin.plot._bayes_rule import prior_posterior
from bayeslin.plot._checks import calibration, residuals
from bayeslin.plot._coefficients import coefficients
from bayeslin.plot._contours import contours
from bayeslin.plot._curves import curve, curve_draws
from bayeslin.plot._effects import effects
from bayeslin.plot._fits import fits
from bayeslin.plot._groups import group_effects
from bayeslin.plot._inclusion import inclusion
from bayeslin.plot._penalties import bias_variance, cross_validation, path
from bayeslin.plot._terms import term

__all__ = [
    "bias_variance",
    "calibration",
    "coefficients",
    "contours",
    "cross_validation",
    "curve",
    "curve_draws",
    "effects",
    "fits",
    "group_effects",
    "inclusion",
    "path",
    "prior_posterior",
    "residuals",
    "term",
]
