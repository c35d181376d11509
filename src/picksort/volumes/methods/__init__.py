"""3D maps from particles: symmetry, projection, reconstruction, refinement and Fourier shell correlation.

A map is ``(box, box, box)``, indexed ``[z, y, x]``, with its origin at index ``box // 2``. Vectors and matrices
are in ``(x, y, z)`` order, as RELION's are. Frequencies are in cycles a box, so shell ``i`` means ``box / i`` px.
"""
