"""Show it a few examples; it finds, sorts and counts the rest."""
