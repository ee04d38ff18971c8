"""What `check` tallies, tests and says."""
