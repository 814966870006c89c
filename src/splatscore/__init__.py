"""Exact, fast and comparable scores for radiance fields. Each command is also a function here.

Names are imported on first use, so that importing the package costs nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
