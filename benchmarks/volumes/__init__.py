"""Benchmarks of 3D maps. docs/figures.md has their results."""
