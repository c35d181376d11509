"""The pickers, on arrays."""
