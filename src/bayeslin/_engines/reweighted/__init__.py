"""Noise whose spread or tails change each row's weight, by repeated passes."""
