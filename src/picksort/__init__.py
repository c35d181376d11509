"""Show it a few examples; it finds, sorts and counts the rest.

The public names are listed in ``__init__.pyi``. Each is loaded when first used, so that importing is instant.
"""

import os

import lazy_loader

# Otherwise torch's idle threads spin for milliseconds, and on a busy machine starve those that have work.
os.environ.setdefault("GOMP_SPINCOUNT", "1000")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
