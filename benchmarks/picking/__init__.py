"""Benchmarks of the default picker. docs/figures.md has their results."""
