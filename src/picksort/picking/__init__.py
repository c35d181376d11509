"""Picking: learning a model, applying it, and scoring the result."""
