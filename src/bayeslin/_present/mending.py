"""What a fit says of its own faults, and of their mending."""

from dataclasses import replace
from typing import Any

from bayeslin._design.editing import with_slope
from bayeslin._fit.naming import shortened
from bayeslin._fit.recipe import Mending, Model
from bayeslin._present.display import Summary


def scatter_warnings(model: Model[Any]) -> list[str]:
    design: Any = model.stats._design
    messages = []
    for alarm in model.alarms:
        grouping = next(group for group in design.groupings if group.name == alarm.grouping)
        remedy = f"Add Sandwich({grouping.name!r}) to the noise"
        if alarm.slope:
            term = f"(0 + {alarm.slope} | {grouping.written})"
            if edit := with_slope(design.formula, grouping.name, alarm.slope):
                term = edit[1]
            remedy = f"Let the slope of {alarm.slope} vary, as in {term}"
        messages.append(
            f"The levels of {alarm.grouping} differ in more than this model allows, so the "
            f"interval for {alarm.coefficient} should be about {alarm.ratio:.1f} times as wide. "
            f"{remedy}{'' if model.mending else '; or call bl.mend(fit, data) (--mend)'}."
        )
    return shortened(design, messages)


def with_mending(summary: Summary, mending: Mending | None) -> Summary:
    if mending is None:
        return summary
    steps = [f"{number}. {step}" for number, step in enumerate(mending.steps, 1)]
    notes = [*(steps or ["Nothing was added."]), *mending.passed_over, mending.moved]
    notes += [f"Still wrong. {text}" for text in mending.wrong]
    if steps:
        notes.append("To fit this model directly:")
    code = mending.call if steps else ""
    return replace(summary, notes=[*summary.notes, *filter(None, notes)], code=code)
