"""Benchmarks of TextonSVM and correlation. docs/figures/pickers.md has their results."""
