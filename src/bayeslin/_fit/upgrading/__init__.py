"""Files of older formats. Nothing else in the package knows of them."""
