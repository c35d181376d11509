"""The state of the step Sort."""
