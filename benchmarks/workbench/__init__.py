"""Benchmarks of the workbench. docs/figures.md has their results."""
