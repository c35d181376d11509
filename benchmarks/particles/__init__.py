"""Benchmarks of the path from picks to clean particles: ``python -m benchmarks.particles.NAME``."""
