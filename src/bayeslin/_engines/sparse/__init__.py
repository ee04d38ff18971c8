"""Solvers for sparse rows, which never form the centred columns."""
