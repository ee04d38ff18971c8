"""The passes over the rows that a sandwich needs."""
