"""Benchmarks of the readers and writers. docs/figures.md has their results."""
