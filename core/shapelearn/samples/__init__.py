"""Seeded families of synthetic shapes, in nominal millimetres.

The generators are imported on first use, so that importing `catalog` does not import NumPy or numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
