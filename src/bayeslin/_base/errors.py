"""The one error and the one warning."""

import importlib
import os
import sys
import warnings
from types import FrameType, ModuleType

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class BayeslinError(ValueError):
    """Something the caller can put right. The message names the cause and the remedy."""

    __module__ = "bayeslin"


class BayeslinWarning(UserWarning):
    """The result stands, but there is something to know before relying on it."""

    __module__ = "bayeslin"


def warn(message: str) -> None:
    """Warn at the caller's line, however deep in the package the cause was found."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, BayeslinWarning, stacklevel=level)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise BayeslinError(
            f"This needs {module}, which is not installed. "
            f'In a clone of bayeslin, run: pip install ".[{extra}]"'
        ) from error
