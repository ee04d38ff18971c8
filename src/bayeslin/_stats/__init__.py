"""Statistics: blocks of rows become mergeable sufficient statistics. Arrays only."""
