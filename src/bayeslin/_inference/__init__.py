"""Inference: statistics and a prior become numbers. Arrays only."""
