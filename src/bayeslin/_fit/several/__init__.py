"""Several responses beside the same predictors."""
