"""Judging particles in 3D: ``reconstruct``, ``refine``, ``fsc`` and ``compare``, each in a module of its name."""
