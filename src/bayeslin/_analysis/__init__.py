"""Questions about a model: its bias and variance, its held-out error, and its checks."""
