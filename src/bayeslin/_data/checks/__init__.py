"""Data that can be read, but perhaps not as they were meant. These only warn or refuse."""
