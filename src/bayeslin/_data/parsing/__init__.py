"""Stored cells → numbers, dates and labels."""
