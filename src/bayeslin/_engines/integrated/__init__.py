"""Models that are Gaussian given a few scales, which are integrated out numerically."""
