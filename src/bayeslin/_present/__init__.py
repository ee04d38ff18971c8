"""Solved models in words and tables."""
