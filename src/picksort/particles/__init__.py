"""From picks to clean particles: ``ctf``, ``transfer``, ``extract``, ``classes`` and ``keep``.

Each is imported from its own module, so that the light ones load no torch.
"""
