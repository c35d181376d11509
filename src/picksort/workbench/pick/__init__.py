"""The state of the step Pick."""
