"""Folders in which each file adds one kind of thing."""

import importlib
import pkgutil


def import_all(package: str) -> None:
    """Kinds register themselves as they are defined, so a new file needs no mention elsewhere."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")
