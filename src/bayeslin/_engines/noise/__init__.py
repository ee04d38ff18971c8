"""The parts of a model's noise, as functions of their scales."""
