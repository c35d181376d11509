"""Numerics on images that the methods share."""
