"""Priors that are mixtures of Gaussians, by Gibbs sampling."""
