"""What priors and noise models share: they are values that print, compare and save themselves."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, ClassVar, dataclass_transform

import numpy as np

from bayeslin._base.errors import BayeslinError
from bayeslin._base.values import floats, frozen, scale


@dataclass_transform(frozen_default=True)
class Setting:
    """A frozen dataclass. Its class's name is how it is saved, and how a command spells it."""

    _kinds: ClassVar[dict[str, type[Setting]]] = {}

    _kind: ClassVar[type[Setting]]
    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("bayeslin."):  # a user's subclass is saved as its parent
            dataclass(frozen=True, eq=False, repr=False)(cls)
            cls._kind = Setting._kinds[cls.__name__] = cls

    def _to_json(self) -> dict[str, Any]:
        values = {
            field.name: np.asarray(getattr(self, field.name)).tolist()
            for field in fields(self._kind)
        }
        return {"kind": self._kind.__name__, **values}

    @staticmethod
    def _from_json(saved: dict[str, Any]) -> Setting:
        return Setting._kinds[saved["kind"]]._of({k: v for k, v in saved.items() if k != "kind"})

    @classmethod
    def _of(cls, saved: dict[str, Any]) -> Setting:
        return cls(**saved)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Setting) and self._to_json() == other._to_json()

    def __hash__(self) -> int:
        return hash(self._kind)

    def __repr__(self) -> str:
        given = ((field.name, getattr(self, field.name)) for field in fields(self))
        shown = ", ".join(f"{name}={_brief(value)}" for name, value in given if value is not None)
        return f"{type(self).__name__}({shown})"

    def _keep(self, name: str, ndim: int = 1, *, above_zero: bool = False) -> None:
        """Check a numeric argument, and keep a private copy."""
        value = getattr(self, name)
        what = f"{type(self).__name__}'s {name}"
        array = floats(value, what).copy()
        if array.ndim > ndim or not array.size or not np.isfinite(array).all():
            shape = "a matrix of them" if ndim == 2 else "one for each coefficient"
            raise BayeslinError(f"{what} must be a finite number, or {shape}, not {value!r}.")
        if above_zero:
            scale(float(array.min()), what)
            scale(float(array.max()), what)
        object.__setattr__(self, name, frozen(array) if array.ndim else float(array))


def _brief(value: Any) -> str:
    if isinstance(value, np.ndarray):
        if value.ndim == 1 and len(value) <= 6:
            return f"[{', '.join(map(_brief, value))}]"
        return f"<{'×'.join(map(str, value.shape))}>"
    return repr(value) if isinstance(value, str | bool) else f"{value:.6g}"
