"""The one pipeline from a verb's arguments to a solved model."""
