"""Benchmarks of 3D maps. docs/figures/maps.md has their results."""
