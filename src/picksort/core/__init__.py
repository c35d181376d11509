"""References, tables, matching and errors. Loads no torch."""
