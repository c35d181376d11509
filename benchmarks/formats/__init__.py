"""Benchmarks of the readers and writers. docs/figures/formats.md has their results."""
