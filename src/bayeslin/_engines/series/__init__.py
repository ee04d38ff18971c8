"""Noise that is autocorrelated within series."""
