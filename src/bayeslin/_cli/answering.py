"""The commands' questions of a saved model, and their answers as tables or as JSON."""

from typing import Any

from bayeslin._analysis.answers.effects import Effects
from bayeslin._analysis.checks.checking import Check
from bayeslin._analysis.comparison import Comparison
from bayeslin._base.errors import BayeslinError
from bayeslin._cli.printing import as_json
from bayeslin._present.display import Summary


def parse_at(given: list[str]) -> dict[str, list[str]]:
    """Each is COLUMN=VALUE[,VALUE...]."""
    at: dict[str, list[str]] = {}
    for text in given:
        column, is_split, values = text.partition("=")
        if not is_split:
            raise BayeslinError(f"Write --at as COLUMN=VALUE,VALUE, not {text!r}.")
        at.setdefault(column.strip(), []).extend(value.strip() for value in values.split(","))
    return at


def render_effects(result: Effects, level: float, json: bool) -> str:
    if not json:
        return result._summary(level).text()
    columns = result._columns(level)
    columns = {"estimate": columns.pop("mean")} | columns  # as a coefficient's is named
    answers = [
        {"name": name, **{key: values[i] for key, values in columns.items()}}
        for i, name in enumerate(result.names)
    ]
    return as_json(_described(result._summary(level)) | {"level": level, "answers": answers})


def render_check(result: Check, json: bool) -> str:
    if not json:
        return repr(result)
    found = {"level": result.level, "coverage": result.coverage, "findings": result.findings}
    return as_json(found | {"notes": result._notes, "groups": result.table().to_dict("records")})


def render_comparison(result: Comparison, json: bool) -> str:
    if not json:
        return repr(result)
    models = result.table().reset_index().to_dict("records")
    return as_json({"models": models, "notes": result._notes})


def _described(summary: Summary) -> dict[str, Any]:
    return {"title": summary.title} | {key.lower(): text for key, text in summary.facts.items()}
