"""Sorting images and objects into classes, and counting them."""
