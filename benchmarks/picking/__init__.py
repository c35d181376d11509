"""Benchmarks of the default picker. docs/figures/picking.md has their results."""
