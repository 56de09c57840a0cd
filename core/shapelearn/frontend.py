"""What a front end needs from the engine beyond the public API: types, display arrays and limits.

The window imports only `shapelearn` and this module, so the rest of the engine can be rearranged without it.
`frontend.pyi` lists the names, and each is imported on first use. They may change between releases.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub("shapelearn", __file__)
