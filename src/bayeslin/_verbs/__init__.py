"""The verbs: the functions that users call."""
