"""One function for each thing a user does: read, compute, write."""
