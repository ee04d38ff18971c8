"""Group effects: given their scales the model is Gaussian, and the scales are integrated out."""
