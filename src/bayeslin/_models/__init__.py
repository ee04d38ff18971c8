"""Models: statistics with their design, and the estimates and posteriors made from them."""
