"""Priors that are mixtures of Gaussians, by sampling the reduced system."""
