"""Linear regression with error bars you can trust, from one summary of data of any size.

Start at `help(fit)`. The examples take `import bayeslin as bl` as read.
"""

import lazy_loader

__version__ = "0.3.0"

# The names are in __init__.pyi. They load on first use, so that the command line starts at once.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "sklearn":  # an extra, so `import *` leaves it out
        import importlib

        return importlib.import_module(f"{__name__}.{name}")
    value = globals()[name] = _load(name)
    return value
