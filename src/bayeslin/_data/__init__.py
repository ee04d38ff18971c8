"""Data: files, frames and arrays, as batches of named columns."""
