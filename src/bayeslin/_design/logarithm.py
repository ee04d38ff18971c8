"""A response that is the logarithm of a column."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bayeslin._base.errors import BayeslinError, warn
from bayeslin._base.values import Array
from bayeslin._design.designs import Design, FormulaDesign
from bayeslin._design.expressions import Apply, Column, Constant

RATES = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


@dataclass(frozen=True)
class Logarithm:
    """The response is log(column + shift)/rate."""

    column: str
    rate: float
    shift: float

    @staticmethod
    def of(design: Design) -> Logarithm | None:
        node = (
            design.response.node if isinstance(design, FormulaDesign) and design.response else None
        )
        if not isinstance(node, Apply) or node.function not in RATES:
            return None
        rate = RATES[node.function]
        shift = float(node.function == "log1p")
        match node.arguments[0]:
            case Column(name):
                return Logarithm(name, rate, shift)
            case Apply("Add", (Column(name), Constant(value)) | (Constant(value), Column(name))):
                return Logarithm(name, rate, shift + value)
            case Apply("Sub", (Column(name), Constant(value))):
                return Logarithm(name, rate, shift - value)
        return None

    @staticmethod
    def to_undo(design: Design) -> Logarithm | None:
        """For `original_scale`. None if the response is in its own units already."""
        logarithm = Logarithm.of(design)
        response = getattr(design, "response", None)
        if logarithm is None and response and not response.is_bare:
            raise BayeslinError(
                f"original_scale cannot undo {response.name}. It undoes log, log2, log10 and "
                "log1p of a column, or of a column plus a constant."
            )
        if logarithm is None:
            warn(
                "original_scale changes nothing here, since the model's response is not written "
                "as a logarithm. If its column holds logarithms, fit the original one, as in "
                "log(y) ~ x."
            )
        return logarithm

    @np.errstate(over="ignore")
    def undo(self, values: Array) -> Array:
        result: Array = (
            np.expm1(self.rate * values) + (1 - self.shift)
            if self.shift
            else np.exp(self.rate * values)
        )
        return result
