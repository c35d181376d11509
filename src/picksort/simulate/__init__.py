"""Seeded images with known answers."""
