"""Engines: statistics and priors become a posterior or a solution. Arrays only."""
