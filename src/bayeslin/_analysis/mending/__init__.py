"""A fit that mends itself, by the remedies of its own findings."""
