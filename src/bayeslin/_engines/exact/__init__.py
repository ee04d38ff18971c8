"""Gaussian priors, with at most one scale to integrate."""
