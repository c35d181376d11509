"""Readers and writers. Other programs' conventions are applied here and nowhere else."""
