"""The state of the steps Clean and 3D."""
