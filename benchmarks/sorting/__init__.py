"""Benchmarks of sorting. docs/figures.md has their results."""
