"""The one model. It is Gaussian given a few scales, which are integrated out numerically."""
