"""Benchmarks of TextonSVM and correlation. docs/figures.md has their results."""
