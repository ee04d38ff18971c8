"""Design: a formula and named columns, or plain arrays, become blocks of numbers."""
