"""The fits of several responses."""
