"""The offline demo, a step in each file."""
