"""The effects of groupings' levels, which are eliminated before the coefficients are solved."""
