"""One kind of `Table` for each format."""
