"""Benchmarks of sorting. docs/figures/sorting.md has their results."""
