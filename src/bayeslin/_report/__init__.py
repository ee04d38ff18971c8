"""One HTML file that explains a fit to someone who did not make it."""
