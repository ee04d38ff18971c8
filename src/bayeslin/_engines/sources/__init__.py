"""Where the statistics of the whitened rows come from, at each setting of the noise's scales."""
