"""Benchmarks of the workbench. docs/figures/workbench.md has their results."""
