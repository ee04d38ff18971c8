"""The time between a row and the one before it in its series."""

ENDLESS = 2.0**127  # the gap after no row at all
