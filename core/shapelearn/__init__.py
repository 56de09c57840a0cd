"""Statistical shape models whose correspondences are found automatically.

`__init__.pyi` lists the public names. Each is imported on first use, so that importing the package is instant.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
