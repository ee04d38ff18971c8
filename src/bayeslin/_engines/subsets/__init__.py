"""Which columns matter: a sampler over subsets, with their coefficients integrated out."""
