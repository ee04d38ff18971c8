"""Stored cells → numbers and dates."""
