"""Numbers and axes in the reader's units: price and percentages, where the model has log(price)."""

import re
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator

from bayeslin._base.figures import figure
from bayeslin._design.logarithm import Logarithm
from bayeslin.plot._canvas import literal
from bayeslin.plot._columns import Fit, response_name

LEVEL = 0.95
_EXPONENT = re.compile(r"(?<![\w.])\d(?:\.\d+)?e[-+]\d\d(?!\w)")
_WIDE = 8  # an axis whose ends differ by this factor gets ticks at 1, 2 and 5
_FARTHEST = 30.0  # in natural logs. An axis that reaches further keeps its own ticks


def written_out(text: str) -> str:
    """With 0.000017 for 1.7e-05."""
    return _EXPONENT.sub(lambda found: f"{Decimal(found[0]):,f}", text)


def readable(value: float, precision: float | None = None) -> str:
    text = written_out(figure(value, precision))
    if text.lstrip("-").isdecimal():
        text = f"{int(text):,}"
    return text.replace("-", "−")


@dataclass(frozen=True)
class Units:
    name: str  # of the response
    rate: float | None  # if it is logged, so that each change in it is a percentage

    @staticmethod
    def of(fit: Fit) -> "Units":
        logarithm = Logarithm.of(fit._stats._design)
        if logarithm is None or logarithm.shift:  # a change in log(y + 1) is no percentage of y
            return Units(response_name(fit), None)
        return Units(logarithm.column, logarithm.rate)

    @property
    def sign(self) -> str:
        return "%" if self.rate else ""

    @np.errstate(over="ignore")
    def change(self, value: float) -> float:
        return float(100 * np.expm1(self.rate * value)) if self.rate else value

    def spread(self, sd: float, precision: float | None = None) -> str:
        """An sd on the model's scale, to about two digits of `precision`."""
        digits = self.change(precision or sd) * (10 if self.rate else 1)
        return readable(self.change(sd), digits) + self.sign

    def retell(self, axis: Axis, is_change: bool, label: str | None = None) -> None:
        """Give an axis of the model's scale the reader's ticks, and a label if it needs another."""
        if self.rate is None:
            return
        limits = axis.get_view_interval()
        if np.abs(limits * self.rate).max() > _FARTHEST:
            return
        low, high = np.exp(self.rate * np.sort(limits))
        if high > _WIDE * low:
            subs = (1, 2, 5) if high < 300 * low else (1,)
            factors = np.array(LogLocator(subs=subs, numticks=9).tick_values(low, high))
        else:
            evenly = MaxNLocator(6, steps=[1, 2, 5, 10])
            factors = np.array(evenly.tick_values(low - is_change, high - is_change)) + is_change
        factors = factors[(factors >= low) & (factors <= high)]
        values = 100 * (factors - 1) if is_change else factors
        texts = [
            written_out(f"{value:,.10g}") + ("%" if is_change else "") for value in values.round(12)
        ]
        axis.set_ticks(np.log(factors) / self.rate, [text.replace("-", "−") for text in texts])
        named = re.sub(
            r"log\w*\(.*?\)", lambda _: literal(self.name, 28), axis.get_label_text(), count=1
        )
        axis.set_label_text(label or named)
