"""Exact, fast and comparable scores for radiance fields. Each command is also a function here.

Names are imported on first use, so that importing the package costs nothing.
"""

import lazy_loader

_lazy, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name):  # TEMPORARY
    import importlib
    from pathlib import Path

    here = Path(__file__).parent
    if (
        name.isalpha()
        and (here / "api" / f"{name}.py").exists()
        and not (here / "cli/commands" / f"{name}.py").exists()
    ):
        return getattr(importlib.import_module(f"splatscore.api.{name}"), name)
    return _lazy(name)
