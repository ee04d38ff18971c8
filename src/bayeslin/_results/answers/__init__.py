"""Means, effects, contrasts and tests: functions of the posterior, with one core and one result."""
