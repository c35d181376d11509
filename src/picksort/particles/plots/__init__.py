"""Pictures of CTF fits and class averages."""
